# The cases of the `throughput` example, which need no GPU. Their length grows with the cores.

head --bytes "$(sized 256M 1M)" /dev/urandom >"$scratch/tokens.bin"
for shard in 0 1 2 3; do
    tar --create --file "$scratch/photos-$shard.tar" --directory "$here" photos
done
# A line of JSON for each 4,000 characters of the play, 500 times over.
{ tr '\n"\\' ' ' <"$here/coriolanus.txt" && echo; } | fold --width 4000 | sed 's/.*/{"text": "&"}/' >"$scratch/play.jsonl"
for _ in $(seq 500); do cat "$scratch/play.jsonl"; done >"$scratch/text.jsonl"

for cores in $(core_counts | reversed); do
    batches=$(sized $((16 * cores)) 2)
    check_on "$cores" "tokens" 60 throughput tokens "$scratch/tokens.bin" --batches "$(sized 20000 20)"
    check_on "$cores" "text" 60 throughput text --source "$scratch/text.jsonl:1" \
        --tokenizer "$here/tokenizer.json" --batches "$(sized $((1000 * cores)) 2)"
    check_on "$cores" "images as u8" 60 throughput images "$here/photos" --batches "$batches"
    check_on "$cores" "images as f32" 60 throughput images "$here/photos" --f32 --batches "$batches"
    check_on "$cores" "cached images" 60 throughput images "$here/photos" --cache 1024 \
        --batches "$(sized $((4 * batches)) 2)"
    check_on "$cores" "images from shards" 60 throughput shards "$scratch/photos-*.tar" --batches "$batches"
done
