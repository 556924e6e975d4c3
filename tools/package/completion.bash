# Bash completion for dfprof. Commands, options and choices come from --help, so they are never stale.
# shellcheck shell=bash

_dfprof_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$2")
}

# Prints the name of an option's value, such as FILE or "csv|json", and nothing for a flag.
_dfprof_value() {
    local spellings value
    while IFS=: read -r spellings value; do
        [[ " $spellings " == *" $2 "* ]] && echo "$value"
    done <<<"$1"
}

# Succeeds when the cursor is within the command that `record` runs, and completes that.
_dfprof_recorded_command() {
    local start=2
    while ((start < COMP_CWORD)) && [[ ${COMP_WORDS[start]} == -* ]]; do
        [[ ${COMP_WORDS[start++]} == -- ]] && break
        [[ $(_dfprof_value "$1" "${COMP_WORDS[start - 1]}") || ${COMP_WORDS[start]} == = ]] || continue
        [[ ${COMP_WORDS[start]} == = ]] || ((start++))
        # Bash splits --meta=key=value at each "=".
        while [[ ${COMP_WORDS[start]-} == = ]]; do ((start += 2)); done
    done
    if ((start > COMP_CWORD)) || [[ $start == "$COMP_CWORD" && ${COMP_WORDS[start]} == -* ]]; then
        return 1
    elif declare -F _command_offset >/dev/null; then
        _command_offset "$start"
    elif ((start == COMP_CWORD)); then
        mapfile -t COMPREPLY < <(compgen -c -- "${COMP_WORDS[start]}")
    fi
    return 0
}

_dfprof() {
    local program=${1/#\~\//$HOME/} word=$2 option=$3 command=${COMP_WORDS[1]} options value live=()
    COMPREPLY=()
    if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
        _dfprof_offer "$("$program" --help 2>/dev/null | sed -nE 's/^  ([a-z]+) .*/\1/p') --help --version" "$word"
        return
    fi

    [[ $command == top && " ${COMP_WORDS[*]:0:COMP_CWORD} " == *' --live '* ]] && live=(--live)

    # A line for each option, such as "-o --output:FILE".
    options=$("$program" "$command" "${live[@]}" --help 2>/dev/null |
        sed -nE '/^Options:/,$s/^  (    |(-.), )(--[a-z0-9-]+)(\[=[A-Z]+\])? ?([^ ]*).*/\2 \3:\5/p')
    [[ $command == top && ! ${live[*]} ]] && options+=$'\n --live:'
    # With no "--", the word after `top --live` is a folder.
    if [[ $command == record || (${live[*]} && " ${COMP_WORDS[*]:0:COMP_CWORD} " == *' -- '*) ]]; then
        _dfprof_recorded_command "$options" && return
    fi

    [[ $option == = ]] && option=${COMP_WORDS[COMP_CWORD - 2]}
    value=$(_dfprof_value "$options" "$option")
    if [[ $value == *'|'* ]]; then
        _dfprof_offer "$(tr '|' '\n' <<<"$value" | grep -v '[[:upper:]]')" "$word"
    elif [[ $command == export && $value == FORMAT ]]; then
        _dfprof_offer "$("$program" export --help | sed -nE 's/^  ([a-z]+)  .*/\1/p')" "$word"
    elif [[ ! $value && $word == -* ]]; then
        _dfprof_offer "$(grep -oE -- '--[a-z0-9-]+' <<<"$options")" "$word"
    fi
}

complete -o default -F _dfprof dfprof
