"""PNG, TIFF and JPEG, at their full depth."""

from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageOps

from monai_hrnet.errors import InputError
from monai_hrnet.geometry.grid import picture_grid
from monai_hrnet.io.formats import check_size, ending
from monai_hrnet.io.image import Image

_GEO_TAGS = (33550, 33922, 34264, 34735, 34736, 34737)
_NO_DATA_TAG = 42113  # GDAL's
_PILLOW_MODES = ("L", "LA", "RGB", "RGBA", "I;16", "I", "F")


def from_pixels(pixels: np.ndarray, name: str, **details: object) -> Image:
    """From (rows, columns) or (rows, columns, channels)."""
    if min(pixels.shape[:2]) < 2:
        raise InputError(f"{name}: a size of {pixels.shape[1]}×{pixels.shape[0]} is not a picture.")
    planes = np.ascontiguousarray(np.moveaxis(np.atleast_3d(pixels), 2, 0))
    frames = [plane.T[..., None] for plane in planes]
    return Image.from_frames(name, picture_grid(*pixels.shape[1::-1]), frames, is_picture=True, **details)


def _through_pillow(path: Path) -> np.ndarray:
    with PIL.Image.open(path) as file:
        check_size(str(path), file.size)
        if file.format == "PNG" and str(file.tile[0][3]) in ("RGB;16B", "RGBA;16B", "LA;16B"):
            import imagecodecs  # Pillow would cut these to 8 bits

            return imagecodecs.png_decode(path.read_bytes())
        picture = PIL.ImageOps.exif_transpose(file)
        return np.asarray(
            picture if picture.mode in _PILLOW_MODES else picture.convert("L" if file.mode == "1" else "RGB")
        )


def _read_tiff(path: Path) -> Image:
    import tifffile

    with tifffile.TiffFile(path) as file:
        series, page = file.series[0], file.pages.first
        check_size(str(path), (page.imagewidth, page.imagelength))
        if len(series.pages) > 1:
            raise InputError(f"{path}: a TIFF stack has no geometry; save the volume as NIfTI.")
        geo_tags = [(tag.code, tag.dtype, tag.count, tag.value, True) for tag in page.tags if tag.code in _GEO_TAGS]
        no_data = float(page.tags[_NO_DATA_TAG].value) if _NO_DATA_TAG in page.tags else None
        if page.photometric in (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.RGB) and page.bitspersample >= 8:
            pixels = page.asarray()
            pixels = np.moveaxis(pixels, 0, -1) if page.axes.startswith("S") else pixels
        else:
            pixels = _through_pillow(path)
    return from_pixels(pixels, str(path), is_tiff=True, geo_tags=geo_tags, no_data=no_data)


def read_picture(path: Path) -> Image:
    return _read_tiff(path) if ending(path) in (".tif", ".tiff") else from_pixels(_through_pillow(path), str(path))


def to_pixels(image: Image) -> np.ndarray:
    pixels = np.stack([frame[..., 0].T for frame in image.frames()], -1)
    return pixels[..., 0] if image.frame_count == 1 else pixels


def fits_png(image: Image) -> bool:
    return image.frame_count <= 4 and next(image.frames()).dtype in (np.uint8, np.uint16)


def write_picture(path: Path, image: Image) -> None:
    pixels = to_pixels(image)
    if ending(path) == ".png":
        import imagecodecs

        if not fits_png(image):
            raise InputError(f"PNG can't hold {image.frame_count} channels of {pixels.dtype}; write a .tif.")
        path.write_bytes(imagecodecs.png_encode(np.ascontiguousarray(pixels), level=1))
    else:
        import tifffile

        photometric = "rgb" if image.frame_count in (3, 4) else "minisblack"
        no_data = [] if image.no_data is None else [(_NO_DATA_TAG, "s", 0, f"{image.no_data:.17g}", True)]
        tifffile.imwrite(
            path,
            pixels,
            photometric=photometric,
            planarconfig="contig",
            extratags=[*image.geo_tags, *no_data],
            metadata=None,
        )
