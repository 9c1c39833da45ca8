# shellcheck shell=bash
# Completion for bash. Commands and options come from the program's own help, so they fit any version.

_rehearse_choices() { # PROGRAM WORD PREVIOUS_WORD
  local program=${1/#\~\//$HOME/} command=${COMP_WORDS[1]}
  if ((COMP_CWORD == 1)); then
    echo --help --version
    "$program" --help | sed -n 's/^  \([a-z][a-z]*\)  .*/\1/p'
    return
  fi
  case $3 in
    --backend) echo nccl nccl-lazy gloo mpi ;;
    --assume) echo unbuffered buffered fused_batches one_call_at_a_time first_use ;;
    --family) echo graph program wiring schedule grid ;;
    --vary) echo params costs depths faults ;;
    --device | --graph-file-device) echo cpu cuda ;;
    *) [[ $2 != -* ]] || "$program" "$command" --help | sed -n 's/^  \(-h,\)\{0,1\}\(-[a-z-]*\).*/\2/p' ;;
  esac
}

_rehearse() {
  local choice
  COMPREPLY=()
  for choice in $(_rehearse_choices "$@" 2>/dev/null); do
    [[ $choice != "$2"* ]] || COMPREPLY+=("$choice")
  done
}

# Where nothing fits, bash offers files.
complete -o default -F _rehearse rehearse
