# shellcheck shell=sh disable=SC2154
# The body of the stand-in sudo. Sudo.Install sets password and refusal above it.
die() {
  printf '%s\n' "$1" >&2
  exit 1
}

mode=terminal prompt='Password: '
while :; do
  case $1 in
    -n) mode=never ;;
    -S) mode=stdin ;;
    -p) prompt=$(printf '%s' "$2" | sed 's/%%/%/g') && shift ;;
    -*) die "sudo: invalid option $1" ;;
    *) break ;;
  esac
  shift
done

[ -z "$refusal" ] || die "$refusal"
[ -n "$password" ] || exec "$@"
[ $mode != never ] || die 'sudo: a password is required'
[ $mode = stdin ] || die 'sudo: a terminal is required to read the password'
for _ in 1 2 3; do
  printf '%s' "$prompt" >&2
  IFS= read -r typed || die 'sudo: no password was provided'
  echo try >>"$0.tries"
  [ "$typed" != "$password" ] || exec "$@"
  echo 'Sorry, try again.' >&2
done
die 'sudo: 3 incorrect password attempts'
