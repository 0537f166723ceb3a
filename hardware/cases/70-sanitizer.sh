# NVIDIA's checker of memory accesses and driver calls. COMPUTE_SANITIZER names another copy of it.

name="gpu_feed under compute-sanitizer"
sanitizer=${COMPUTE_SANITIZER:-$(PATH=$PATH:/usr/local/cuda/bin command -v compute-sanitizer || true)}
if [ -z "$sanitizer" ]; then
    skip "$name" "compute-sanitizer is not installed"
elif $is_stand_in && [ -z "${COMPUTE_SANITIZER:-}" ]; then
    skip "$name" "it cannot watch the stand-in"
else
    # It refuses the GPUs of some sandboxes.
    unsupported="Device not supported" check "$name" 90 "$sanitizer" --error-exitcode 1 \
        "$bin/gpu_feed" --device "$device" --steps "$(sized 100 4)"
    unsupported="Device not supported" check "the kernels under compute-sanitizer" 90 "$sanitizer" \
        --error-exitcode 1 "$bin/gpu_check" --device "$device" --only kernels,resident
fi
