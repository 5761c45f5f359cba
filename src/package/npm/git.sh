#!/bin/sh
# In a guest: leaves the files "commit" and "archive" of the repository $1 at the ref $2.
# Nothing is checked out, so no hook, filter or submodule of the repository has a say.
set -eu
export GIT_DIR=/tmp/repository GIT_ALLOW_PROTOCOL=http:https GIT_TERMINAL_PROMPT=0
ulimit -f 4194304

git -c init.defaultBranch=main init --quiet --bare --template=
ref=FETCH_HEAD
# A server may not hand out a single commit, and knows none by a short hash.
if ! git fetch --quiet --no-auto-gc --depth=1 -- "$1" "$2" 2>/dev/null; then
    git fetch --quiet --no-auto-gc -- "$1" '+refs/heads/*:refs/heads/*' '+refs/tags/*:refs/tags/*'
    ref=$2
    if [ "$2" = HEAD ]; then git fetch --quiet -- "$1" HEAD && ref=FETCH_HEAD; fi
fi
git rev-parse --verify --quiet "$ref^{commit}" >commit || {
    echo "The repository has no branch, tag or commit $2." >&2
    exit 1
}
read -r hash <commit
# These would make the archive depend on how much history came along.
mkdir -p "$GIT_DIR/info"
echo '* -export-subst' >"$GIT_DIR/info/attributes"
git archive --format=tar --prefix=package/ "$hash" >./archive
