# shellcheck shell=bash
# Completion of fourwalls for bash, with the bash-completion package.

_fourwalls_script='@SCRIPT@'

_fourwalls() {
    # shellcheck disable=SC2034 # _init_completion sets them all
    local cur prev words cword word i
    _init_completion -n =:@ || return
    [[ $cur != --*=* ]] || cur=${cur#*=}
    while IFS=$'\t' read -r word _; do
        case $word in
        :command)
            for ((i = 1; i < COMP_CWORD; i++)); do
                [[ ${COMP_WORDS[i]} != -- ]] || break
            done
            _command_offset $((i + 1))
            return
            ;;
        :files) _filedir ;;
        :folders) _filedir -d ;;
        "$cur"*) COMPREPLY+=("$word") ;;
        esac
    done <<<"$(sh -c "$_fourwalls_script" sh "${words[@]:1:cword}")"
    [[ ${COMPREPLY[0]-} != *@ ]] || compopt -o nospace
}

complete -F _fourwalls fourwalls
