# The stream benchmarks, which need no GPU. They take the longest, so they come last, and the most
# cores first.

if $is_quick && [ ! -e "$here/bin/streams" ]; then
    skip "stream benchmarks" "\`cargo test\` does not build them"
else
    for cores in $(core_counts | tr ' ' '\n' | tac); do
        check_on "$cores" "stream benchmarks" 150 streams "$(sized '' prefetch-64)"
    done
fi
