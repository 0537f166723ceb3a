# The stream benchmarks, which need no GPU. They take the longest, so they come last, and the most
# cores first.

if $is_quick && [ ! -e "$here/bin/streams" ]; then
    skip "stream benchmarks" "\`cargo test\` does not build them"
else
    export FEEDRAIL_BENCH_ROUNDS=3
    read -ra counts <<<"$(core_counts | tr ' ' '\n' | tac | tr '\n' ' ')"
    # Only the cases with a pool of workers depend much on the cores.
    read -ra parallel <<<"$(sized 'par-map wake-ups' par-map-100us)"
    read -ra others <<<"$(sized 'prefetch overlap map-async tiny' prefetch-64)"
    check_on "${counts[0]}" "other stream benchmarks" 150 streams "${others[@]}"
    for cores in "${counts[@]}"; do
        check_on "$cores" "parallel stream benchmarks" 90 streams "${parallel[@]}"
    done
fi
