# What `run` gives to the files in cases/. They also get these variables:
#
#   $device, $devices  the first GPU, and all of them with commas
#   $here              the staged folder, with photos/ in it
#   $bin               the folder of the programs, which is on the path
#   $scratch           a folder that is removed afterwards
#   $output            a file with the output of the last check
#   $python            the interpreter that may have torch, which PYTHON names
#   $is_quick          true or false, as is $is_stand_in
#
# shellcheck shell=bash disable=SC2154

output=$scratch/output
python=${PYTHON:-python3}

# The numbers of the cores that this process may use.
cpus=()
for range in $(taskset --cpu-list --pid $$ | sed 's/.*: //; s/,/ /g'); do
    mapfile -t -O ${#cpus[@]} cpus < <(seq "${range%-*}" "${range#*-}")
done

# record ok|skipped|FAILED NAME DETAIL
record() {
    printf '%-8s%s (%s)\n' "$1" "$2" "$3" | tee -a "$scratch/results"
}

count_of() {
    grep -c "^$1 " "$scratch/results" || true
}

# skip NAME REASON
skip() {
    : >"$output"
    printf '\n== %s\n' "$1"
    record skipped "$1" "$2"
}

# check NAME SECONDS PROGRAM [ARGUMENT...]
#
# Runs a program for at most that long, and puts its output in the report. It passes if it exits
# with 0. With `unsupported=TEXT check ...`, a failure that prints the text counts as skipped.
check() {
    local name=$1 limit=$2 began=$SECONDS status=0
    shift 2
    printf '\n== %s\n$ %s\n' "$name" "${*//"$here/"/}"
    : >"$output"
    ((limit <= deadline - began)) || limit=$((deadline - began))
    if ((limit <= 0)); then
        record FAILED "$name" "not run, as the case's $seconds s were used up"
        return
    fi
    timeout --kill-after 5 "$limit" "$@" 2>&1 </dev/null | tee "$output" || status=$?
    # This ends an unfinished last line.
    [ -z "$(tail --bytes 1 "$output")" ] || echo
    if ((status == 0)) && grep -q 'TARGET MISSED' "$output"; then
        record ok "$name" "$((SECONDS - began)) s, but TARGET MISSED"
    elif ((status == 0)); then
        record ok "$name" "$((SECONDS - began)) s"
    elif [ -n "${unsupported:-}" ] && grep -qF "$unsupported" "$output"; then
        record skipped "$name" "$unsupported"
    elif ((status == 124)); then
        record FAILED "$name" "stopped after $limit s"
    else
        record FAILED "$name" "exit code $status"
    fi
}

# check_on CORES NAME SECONDS PROGRAM [ARGUMENT...]
#
# Like `check`, but confines the program to that many cores.
check_on() {
    local list
    list=$(IFS=, && echo "${cpus[*]:0:$1}")
    check "$2, cores: $1" "$3" taskset --cpu-list "$list" "${@:4}"
}

# Succeeds if $python has torch with CUDA, and torchvision.
has_torch() {
    if [ -z "${found_torch:-}" ]; then
        found_torch=true
        timeout $((deadline - SECONDS > 1 ? deadline - SECONDS : 1)) "$python" \
            -c 'import torch, torchvision; assert torch.cuda.is_available()' >/dev/null 2>&1 || found_torch=false
    fi
    $found_torch
}

# check_torch CORES NAME [ARGUMENT...]
#
# Runs the torch peer like `check_on`, if it can run.
check_torch() {
    if has_torch; then
        check_on "$1" "$2" 90 "$python" "$here/onto_gpu.py" "${@:3}"
    else
        skip "$2, cores: $1" "$python has no torch with CUDA and torchvision"
    fi
}

# Prints those of 1, 2, 4, 8 and 16 that the machine has cores for. A quick run gets only the largest
# up to 4.
core_counts() {
    local cores counts=()
    for cores in $(sized '1 2 4 8 16' '1 2 4'); do
        ((cores > ${#cpus[@]})) || counts+=("$cores")
    done
    sized "${counts[*]}" "${counts[-1]}"
}

# Prints the most cores, and 4 if that is fewer. torch takes seconds to start, so the others are left out.
image_core_counts() {
    local counts
    read -ra counts <<<"$(core_counts)"
    if ((counts[-1] > 4)); then echo "${counts[-1]} 4"; else echo "${counts[-1]}"; fi
}

# Reverses the words of a line.
reversed() {
    tr ' ' '\n' | tac | paste -s -d ' '
}

# sized FULL QUICK
#
# Prints the value for this kind of run.
sized() {
    if $is_quick; then echo "$2"; else echo "$1"; fi
}
