# torch imports batches through DLPack, and lets each go before the GPU has read it.

if has_torch; then
    check "DLPack into torch" 90 "$python" "$here/on_gpu.py" "$bin/libdlpack_producer.so" "$device"
else
    skip "DLPack into torch" "$python has no torch with CUDA and torchvision"
fi
