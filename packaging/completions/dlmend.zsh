#compdef dlmend

local curcontext=$curcontext state line
local help='(- *)--help[show the usage]' json='--json[print JSON]'
local -a subcommands=(
  'run:prepare the environment, then become a command'
  'fix:get what a command or some files lack'
  'check:predict a load without running any of its code'
  'explain:find the causes in a traceback or a log'
  'doctor:show the installs, drivers and hazards'
  'env:print the export lines that make dlmend unnecessary'
  'report:sum up JSON logs'
  'index:list the libraries of a module tree'
  'path:print the path of the shim'
)

_arguments -C $help '(- *)--version[show the version]' '1: :->command' '*:: :->arguments' && return
if [[ $state == command ]]; then
  _describe command subcommands
  return
fi

curcontext=${curcontext%:*:*}:dlmend-$line[1]:
case $line[1] in
  run) _arguments -S -A '-*' $help '--retry[start again with a cure that needs a new start]' '*::: : _normal' ;;
  fix)
    _arguments -S $help $json '--yes[do not ask]' '--dry-run[print the plan, and change nothing]' \
      '--timeout[end a package manager after this long]:seconds' \
      '--list[show the steps that were taken]' '--undo[take back a step]' '*:file, directory or command:_files'
    ;;
  check)
    _arguments -S $help $json '*--ignore=[leave out the files that match]:pattern:' \
      '--strict[fail on warnings too]' '*:file or directory:_files'
    ;;
  explain) _arguments -S $help $json ':log:_files' ;;
  doctor) _arguments $help $json '--python=[look at the environment of this interpreter]:interpreter:_files' ;;
  env) _arguments -S $help $json '*:file or directory:_files' ;;
  report)
    _arguments -S $help $json '--since=[leave out older records]:date, time or duration:(1h 1d 7d)' \
      '--by=[count for each]:field:(user job program host)' '*:log or directory:_files'
    ;;
  index) _arguments -S $help '--output=[where to write the index]:directory:_files -/' '*:root:_files -/' ;;
  path) _arguments $help ;;
esac
