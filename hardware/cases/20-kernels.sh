# Each of feedrail's kernels against the host's stages, to the bit. The first call compiles the PTX.

check "kernels against the host" 130 gpu_check --device "$device" --only kernels
check "resident data sets against the host" 130 gpu_check --device "$device" --only resident
