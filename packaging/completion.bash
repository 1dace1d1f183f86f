# shellcheck shell=bash
# Completion for memninja and memninja-run.

_memninja_offer() {
  mapfile -t COMPREPLY < <(compgen -W "$1" -- "${COMP_WORDS[COMP_CWORD]}")
}

# Only these tools know -h. Others would ignore it and do their work.
_memninja_tool_options() {
  case $1 in
    memory | timeline | simulate | profiles | browse | clean | commands | compdb* | *inputs | restat | rules)
      memninja -t "$1" -h 2>&1 | grep -oE '(^ +|, ?)--?[a-zA-Z0][a-z0-9-]*' | tr -d ' ,'
      ;;
  esac
}

_memninja() {
  local word=${COMP_WORDS[COMP_CWORD]} place=() tool='' i target
  for ((i = 1; i < COMP_CWORD - 1; i++)); do
    [[ ${COMP_WORDS[i]} == -[Cf] ]] && place+=("${COMP_WORDS[i]}" "${COMP_WORDS[i + 1]/#\~/$HOME}")
    [[ -z $tool && ${COMP_WORDS[i]} == -t ]] && tool=${COMP_WORDS[i + 1]}
  done

  COMPREPLY=()
  if [[ $tool && $word == -* ]]; then
    _memninja_offer "$(_memninja_tool_options "$tool")"
    return
  fi
  case $tool in
    profiles)
      [[ ${COMP_WORDS[COMP_CWORD - 1]} == profiles ]] && _memninja_offer "list forget export import"
      return
      ;;
    timeline | simulate) return ;;
  esac
  case ${COMP_WORDS[COMP_CWORD - 1]} in
    -C) mapfile -t COMPREPLY < <(compgen -d -- "$word") ;;
    -f | -o | -j | -k | -l | --memory | --status | --top | --baseline | --fail-*) ;;
    -t) _memninja_offer "$(memninja -t list | awk 'NR > 1 {print $1}')" ;;
    -d) _memninja_offer "memory explain stats keepdepfile keeprsp" ;;
    -w) _memninja_offer "phonycycle=err phonycycle=warn" ;;
    *)
      if [[ $word == -* ]]; then
        _memninja_offer "--memory --status --version --verbose --quiet --help -C -f -j -k -l -n -v -d -t -w"
        return
      fi
      # Not through compgen -W, which would run a command substitution in a target's name.
      while IFS= read -r target; do
        [[ $target == "$word"* ]] && COMPREPLY+=("$(printf %q "${target%: *}")")
      done < <(memninja "${place[@]}" -t targets all 2>/dev/null)
      ;;
  esac
}

_memninja_run() {
  local i=1
  while ((i < COMP_CWORD)) && [[ ${COMP_WORDS[i]} == -* ]]; do
    [[ ${COMP_WORDS[i]} =~ ^(--memory|-j|--jobs)$ ]] && ((i++))
    ((i++))
  done

  COMPREPLY=()
  if ((i == COMP_CWORD)) && [[ ${COMP_WORDS[i]} == -* ]]; then
    _memninja_offer "--memory --jobs --quiet --version --help"
  elif ((i == COMP_CWORD)); then
    mapfile -t COMPREPLY < <(compgen -c -- "${COMP_WORDS[i]}")
  elif ((i < COMP_CWORD)) && declare -F _command_offset >/dev/null; then
    _command_offset "$i"
  fi
}

complete -o default -F _memninja memninja
complete -o default -F _memninja_run memninja-run
