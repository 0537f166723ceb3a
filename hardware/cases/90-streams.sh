# The stream benchmarks, which need no GPU. Only those with a pool of workers depend much on the cores, and
# the next case has them.

if $is_quick && [ ! -e "$bin/streams" ]; then
    skip "stream benchmarks" "\`cargo test\` does not build them"
else
    export FEEDRAIL_BENCH_ROUNDS=3
    read -ra counts <<<"$(core_counts | reversed)"
    read -ra others <<<"$(sized 'prefetch overlap map-async tiny' prefetch-64)"
    check_on "${counts[0]}" "other stream benchmarks" 250 streams "${others[@]}"
fi
