# The full recipe for images at top speed: finished on the device, on the host, and by torch with timm's
# way of prefetching. The first must be five times as fast as the last.

rate() {
    sed -n 's/.*"per_second": *\([0-9.]*\).*/\1/p' "$output" | tail -n 1
}

for cores in $(image_core_counts); do
    flags=("$here/photos" --device "$device" --step-ms 0)
    flags+=(--warm-up "$(sized $((4 * cores)) 0)" --batches "$(sized $((16 * cores)) 1)")
    check_on "$cores" "the recipe, finished on the device" 60 gpu_images "${flags[@]}" --finish device
    ours=$(rate)
    check_on "$cores" "the recipe, finished on the host" 60 gpu_images "${flags[@]}" --finish host
    check_torch "$cores" "the recipe, torch" "${flags[@]}" --recipe
    theirs=$(rate)
    [ -n "$ours" ] && [ -n "$theirs" ] || continue
    verdict=$(awk -v ours="$ours" -v theirs="$theirs" 'BEGIN {
        printf "%.2f times torch (target 5); %s", ours / theirs, (ours >= 5 * theirs ? "target met" : "TARGET MISSED")
    }')
    check "the recipe beside torch, cores: $cores" 10 echo "$verdict"
done
