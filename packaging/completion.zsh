#compdef memninja memninja-run

_memninja_targets() {
  local -a place targets
  [[ -n ${opt_args[-C]} ]] && place+=(-C ${~${(Q)opt_args[-C]}})
  [[ -n ${opt_args[-f]} ]] && place+=(-f ${~${(Q)opt_args[-f]}})
  targets=(${${(f)"$(memninja $place -t targets all 2>/dev/null)"}%: *})
  compadd -a targets
}

_memninja_tools() {
  local -a tools=(${(f)"$(memninja -t list | sed -E '1d; s/^ *([^ ]+) +/\1:/')"})
  _describe tool tools
}

# Only these tools know -h. Others would ignore it and do their work.
_memninja_tool_arguments() {
  if [[ $PREFIX == -* ]]; then
    [[ $1 == (memory|timeline|simulate|profiles|browse|clean|commands|compdb*|*inputs|restat|rules) ]] &&
      compadd -- ${(f)"$(memninja -t $1 -h 2>&1 | grep -oE '(^ +|, ?)--?[a-zA-Z0][a-z0-9-]*' | tr -d ' ,')"}
  elif [[ $words[CURRENT-1] == profiles ]]; then
    compadd list forget export import
  elif [[ $1 == (timeline|simulate|profiles) || $words[CURRENT-1] == --baseline ]]; then
    _files
  else
    _memninja_targets
  fi
}

local tool_at=$(( ${words[(i)-t]} + 1 ))
if [[ $service == memninja-run ]]; then
  _arguments -S \
    '--memory=[use at most this much memory]:size, such as 8G or 75%' \
    '(-j --jobs)'{-j+,--jobs=}'[run at most this many jobs in each build]:jobs' \
    '--quiet[say nothing unless something is compiled]' \
    '(- *)--version[print the version]' \
    '(- *)--help[print the usage]' \
    '(-)*::command:_normal'
elif (( tool_at < CURRENT )); then
  local -A opt_args=(-C "${words[${words[(i)-C]}+1]}" -f "${words[${words[(i)-f]}+1]}")
  _memninja_tool_arguments $words[tool_at]
else
  _arguments -s -S \
    '--memory=[use at most this much memory]:size, such as 8G or 75%' \
    '(- *)--version[print the version]' \
    '(- *)'{-h,--help}'[print the usage]' \
    '(-v --verbose)'{-v,--verbose}'[print whole commands]' \
    '--status=[the status line]:format' \
    '--quiet[print only what commands print]' \
    '-C+[work in this directory]:directory:_files -/' \
    '-f+[read this manifest]:manifest:_files' \
    '-j+[run at most this many jobs]:jobs' \
    '-k+[go on until this many jobs have failed]:failures' \
    '-l+[start no job above this load]:load' \
    '-n[only pretend to run commands]' \
    '*-d+[explain or debug]:mode:(memory explain stats keepdepfile keeprsp)' \
    '*-w+[adjust a warning]:flag:(phonycycle=err phonycycle=warn)' \
    '-t+[run a tool]:tool:_memninja_tools' \
    '*:target:_memninja_targets'
fi
