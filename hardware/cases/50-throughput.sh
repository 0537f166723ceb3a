# The cases of the `throughput` example, which need no GPU. Their length grows with the cores.

head --bytes "$(sized 256M 1M)" /dev/urandom >"$scratch/tokens.bin"
for shard in 0 1 2 3; do
    tar --create --file "$scratch/photos-$shard.tar" --directory "$here" photos
done

for cores in $(core_counts); do
    batches=$(sized $((16 * cores)) 2)
    check_on "$cores" "tokens" 60 throughput tokens "$scratch/tokens.bin" --batches "$(sized 20000 20)"
    check_on "$cores" "images as u8" 60 throughput images "$here/photos" --batches "$batches"
    check_on "$cores" "images as f32" 60 throughput images "$here/photos" --f32 --batches "$batches"
    check_on "$cores" "cached images" 60 throughput images "$here/photos" --cache 1024 \
        --batches "$(sized $((4 * batches)) 2)"
    check_on "$cores" "images from shards" 60 throughput shards "$scratch/photos-*.tar" --batches "$batches"
done
