# Crops of photos onto the GPU as u8, by feedrail and by torch. A step of 0 ms shows each loader's top
# speed, and one of 10 ms asks for 6,400 images a second.

for cores in $(image_core_counts); do
    # torch's workers each deliver two batches at once when they start.
    flags=("$here/photos" --device "$device" --step-ms "$(sized 0,10 10)")
    flags+=(--warm-up "$(sized $((4 * cores)) 0)" --batches "$(sized $((24 * cores)) 1)")
    check_on "$cores" "images onto the GPU, feedrail" 60 gpu_images "${flags[@]}"
    check_torch "$cores" "images onto the GPU, torch" "${flags[@]}"
done
