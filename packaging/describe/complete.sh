# shellcheck shell=sh
# What the completions of bash, zsh and fish share. It gets the words after "fourwalls", up to the
# one being typed. It prints candidates as WORD or WORD<tab>HELP, and :files, :folders or :command
# for what the shell completes best itself.

# Columns: the command so far; a word that may follow; what follows that word; help.
table='@TABLE@'
line=fourwalls

# Prints what follows the word $1.
after() {
    printf %s "$table" | LINE=$line WORD=$1 awk -F '\t' \
        '$1 == ENVIRON["LINE"] && $2 == ENVIRON["WORD"] { print $3; exit }'
}

# Prints the words that match the pattern $1, with their help.
offer() {
    printf %s "$table" | LINE=$line awk -F '\t' -v pattern="$1" \
        '$1 == ENVIRON["LINE"] && $2 ~ pattern { print $2 "\t" $4 }'
}

sessions() {
    for file in "${XDG_STATE_HOME:-$HOME/.local/state}"/fourwalls/records/*.jsonl; do
        file=${file##*/}
        printf '%s\n' "${file%.jsonl}"
    done
}

names() {
    case $1 in
    :policies) fourwalls policies | awk '{ print $1 }' ;;
    :sessions) sessions ;;
    :running) fourwalls ps | awk 'NR > 1 { print $1; print $2 }' ;;
    :servers) fourwalls log --list | awk '/^[0-9]/ { print $4 }' ;;
    :secrets) fourwalls secret list | awk '{ print $2 }' ;;
    :secrets@) fourwalls secret list | awk '{ print $2 "@" }' ;;
    esac
}

expand() {
    for value in $1; do
        case $value in
        :files | :folders) echo "$value" ;;
        # Anyone may have named these, so only what means nothing to a shell gets through.
        :*) names "$value" 2>/dev/null | LC_ALL=C grep -x '[[:alnum:]_@+][[:alnum:]_@+.-]*' ;;
        *) echo "$value" ;;
        esac
    done
}

operand=:first values='' in_help=''
while [ $# -gt 1 ]; do
    follows=$(after "$1")
    if [ -n "$values" ]; then
        values=''
    elif [ "$follows" = :command ]; then
        echo :command
        exit
    elif [ "$line $1" = 'fourwalls help' ]; then
        in_help=yes
    elif [ "$follows $operand" = ':verb :first' ]; then
        line="$line $1"
    else
        case $1 in
        --*) values=$follows ;;
        *) operand=:later ;;
        esac
    fi
    shift
done

if [ -n "$values" ]; then
    expand "$values"
    exit
fi
case $1 in
--*=*) expand "$(after "${1%%=*}")" ;;
-*) offer '^-' ;;
*)
    [ $operand = :later ] || offer '^[a-z]'
    [ -z "$in_help" ] || exit 0
    values=$(after $operand)
    expand "$values"
    [ -n "$values" ] || [ "$line" = fourwalls ] || offer '^-'
    ;;
esac
