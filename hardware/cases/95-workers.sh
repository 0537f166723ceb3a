# The stream benchmarks that have a pool of workers, with the most cores first.

if $is_quick && [ ! -e "$bin/streams" ]; then
    skip "parallel stream benchmarks" "\`cargo test\` does not build them"
else
    export FEEDRAIL_BENCH_ROUNDS=3
    read -ra parallel <<<"$(sized 'par-map wake-ups' par-map-100us)"
    for cores in $(core_counts | reversed); do
        check_on "$cores" "parallel stream benchmarks" 90 streams "${parallel[@]}"
    done
fi
