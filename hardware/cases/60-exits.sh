# A short run exits while feedrail's threads are still freeing memory. A crash then shows as a code
# above 128, and a hang as 124.

runs=$(sized 200 20)
check "$runs one-step runs" 130 "$here/repeat" "$runs" gpu_feed --device "$device" --steps 1

# These exit while a thread is still writing a batch to pinned memory, which is the driver's.
check "$runs exits in mid-run" 130 "$here/repeat" "$runs" gpu_feed --device "$device" --exit-after "$(sized 20 1)"
