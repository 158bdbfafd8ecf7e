"""Pictures of the example shop's products, which stand in for a real shop's photographs."""

from functools import cache

from PIL import Image, ImageDraw

from copylift.files.images import ImageFile, encode_image

SIDE = 320
SHAPES = {
    "mug": ("#5b7f95", [(80, 90, 210, 240), (195, 120, 255, 200)]),
    "apron": ("#c9b28a", [(120, 50, 200, 140), (85, 125, 235, 280)]),
    "board": ("#b07d48", [(40, 115, 240, 215), (225, 150, 290, 180)]),
}


@cache
def picture(product_id: str, on_a_table: bool = False) -> ImageFile:
    image = Image.new("RGB", (SIDE, SIDE), "#f3e3c3" if on_a_table else "white")
    canvas, (colour, boxes) = ImageDraw.Draw(image), SHAPES[product_id]
    if on_a_table:
        canvas.rectangle((0, 200, SIDE, SIDE), "#6b4a2f")
    for box in boxes:
        canvas.rounded_rectangle(box, 14, colour)
    return encode_image(image, generated=False)
