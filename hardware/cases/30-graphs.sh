# A model is trained by replay and by plain launches, and must end the same. With one update a step,
# the loader sets the pace; with many, the launches do.

for updates in $(sized '1 50' 2); do
    check "graph replay, updates a step: $updates" 100 gpu_graphs --device "$device" \
        --updates "$updates" --steps "$(sized 5000 20)"
done
