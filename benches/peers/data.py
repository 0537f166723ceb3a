"""Makes the files to measure on."""

import os
import random
import tempfile
from pathlib import Path


def tokens(work: Path) -> Path:
    """1 GiB of random u16."""
    path = work / "tokens.bin"
    if not path.exists():
        path.write_bytes(os.urandom(1 << 30))
    return path


def photos(work: Path) -> Path:
    """1,000 JPEGs of about 500x375, one in eight with halved chroma, cut from scikit-image's CC0 photos."""
    import numpy as np
    import skimage.data
    from PIL import Image

    folder = work / "photos"
    if not folder.exists():
        draft = Path(tempfile.mkdtemp(dir=work))
        rng, noise = random.Random(0), np.random.default_rng(0)
        sources = [Image.fromarray(load()) for load in (skimage.data.chelsea, skimage.data.coffee, skimage.data.retina)]
        for index in range(1000):
            source, size = rng.choice(sources), rng.choice([(500, 375), (500, 375), (500, 333), (375, 500)])
            zoom = rng.uniform(0.7, 1.0) * min(source.width / size[0], source.height / size[1])
            left, top = (rng.uniform(0, full - zoom * side) for full, side in zip(source.size, size))
            photo = source.resize(size, box=(left, top, left + zoom * size[0], top + zoom * size[1]))
            # Grain stands in for the detail that enlarging lacks, which is what costs a decoder.
            grainy = (np.asarray(photo) + noise.normal(0, 5, (size[1], size[0], 1))).clip(0, 255)
            Image.fromarray(grainy.astype(np.uint8)).save(draft / f"{index}.jpg", quality=96, subsampling=2 * (index % 8 == 0))
        draft.rename(folder)
    return folder
