# Photos onto the GPU, by feedrail and by torch. A step of 0 ms shows each loader's top speed, and
# one of 10 ms asks for 6,400 images a second. PYTHON names the interpreter that has torch.

python=${PYTHON:-python3}
has_torch=false
if timeout 60 "$python" -c 'import torch, torchvision; assert torch.cuda.is_available()' >/dev/null 2>&1; then
    has_torch=true
fi

read -ra counts <<<"$(core_counts)"
most=${counts[-1]}
for cores in "${counts[@]}"; do
    # torch takes seconds to start, so this leaves out the other counts.
    ((cores == 4 || cores == most)) || continue
    # torch's workers each deliver two batches at once when they start.
    flags=("$here/photos" --device "$device" --step-ms "$(sized 0,10 10)")
    flags+=(--warm-up "$(sized $((4 * cores)) 0)" --batches "$(sized $((24 * cores)) 1)")
    check_on "$cores" "images onto the GPU, feedrail" 90 gpu_images "${flags[@]}"
    if $has_torch; then
        check_on "$cores" "images onto the GPU, torch" 90 "$python" "$here/onto_gpu.py" "${flags[@]}"
    else
        skip "images onto the GPU, torch, cores: $cores" "$python has no torch with CUDA and torchvision"
    fi
done
