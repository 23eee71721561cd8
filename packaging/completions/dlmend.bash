# shellcheck shell=bash
# Bash completion for dlmend.

_dlmend() {
  local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} flags='' at=2
  # Bash splits --by=user into three words.
  if [ "$word" = = ]; then
    word=''
  elif [ "$previous" = = ]; then
    previous=${COMP_WORDS[COMP_CWORD - 2]}
  fi
  COMPREPLY=()
  if [ "$COMP_CWORD" = 1 ]; then
    _dlmend_offer -W 'run fix check explain doctor env report index path --help --version' -- "$word"
    return
  fi

  case ${COMP_WORDS[1]} in
    run)
      while [ $at -lt "$COMP_CWORD" ] && [[ ${COMP_WORDS[at]} == -* ]]; do at=$((at + 1)); done
      if [ $at -lt "$COMP_CWORD" ] || [[ $word != -* ]]; then
        _dlmend_command_at $at
        return
      fi
      flags='--retry'
      ;;
    fix)
      while [ $at -lt "$COMP_CWORD" ] && [ "${COMP_WORDS[at]}" != -- ]; do at=$((at + 1)); done
      if [ $at -lt "$COMP_CWORD" ]; then
        _dlmend_command_at $((at + 1))
        return
      fi
      flags='--yes --dry-run --timeout --json --list --undo'
      ;;
    check) flags='--json --ignore --strict' ;;
    doctor) flags='--json --python' ;;
    explain | env) flags='--json' ;;
    report) flags='--json --since --by' ;;
    index) flags='--output' ;;
  esac

  case $previous in
    --by) _dlmend_offer -W 'user job program host' -- "$word" ;;
    --since) _dlmend_offer -W '1h 1d 7d' -- "$word" ;;
    --output) _dlmend_offer -d -- "$word" ;;
    *) [[ $word != -* ]] || _dlmend_offer -W "$flags --help" -- "$word" ;;
  esac
  return 0
}

_dlmend_offer() { mapfile -t COMPREPLY < <(compgen "$@"); }

# Completes the command line that begins at this word, as bash-completion does after sudo.
_dlmend_command_at() {
  if declare -F _comp_command_offset >/dev/null; then
    _comp_command_offset "$1"
  elif declare -F _command_offset >/dev/null; then
    _command_offset "$1"
  elif [ "$1" = "$COMP_CWORD" ]; then
    _dlmend_offer -c -- "${COMP_WORDS[COMP_CWORD]}"
  fi
}

# With nothing else to offer, the shell completes file names.
complete -o default -o bashdefault -F _dlmend dlmend
