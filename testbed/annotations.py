"""One frame's boxes, written as each labelling tool writes them. Each gives its files by key."""

import json
from collections.abc import Sequence

from pipeline.photos.boxes import UNIDENTIFIED, Box

Size = tuple[int, int]
Files = dict[str, str]


def coco(stem: str, size: Size, boxes: Sequence[Box]) -> Files:
    names = _names(boxes)
    document = {
        "images": [{"id": 3, "file_name": f"{stem}.jpg", "width": size[0], "height": size[1]}],
        "categories": [{"id": n, "name": name} for n, name in enumerate([*names, names[0]])],
        "annotations": [
            {"image_id": 3, "category_id": names.index(_name(box)), "bbox": _corner_and_size(box)}
            for box in boxes
        ],
    }
    return {f"annotations/{stem}.json": json.dumps(document)}


def yolo(stem: str, size: Size, boxes: Sequence[Box]) -> Files:
    names, rows = _names(boxes), []
    for box in boxes:
        x, y, width, height = _corner_and_size(box)
        middle = (x + width / 2) / size[0], (y + height / 2) / size[1]
        shares = *middle, width / size[0], height / size[1]
        rows.append(f"{names.index(_name(box))} {' '.join(f'{share:.9f}' for share in shares)}")
    listed = f"train: ../images\nnames: {json.dumps(names)}\n"
    return {f"labels/{stem}.txt": "\r\n".join(rows), "data.yaml": listed}


def voc(stem: str, size: Size, boxes: Sequence[Box]) -> Files:
    objects = "".join(
        f"<object><name>{_name(box)}</name><bndbox><xmin>{box.left}</xmin><ymin>{box.top}</ymin>"
        f"<xmax>{box.right}</xmax><ymax>{box.bottom}</ymax></bndbox></object>"
        for box in boxes
    )
    sides = f"<width>{size[0]}</width><height>{size[1]}</height>"
    about = f"<filename>wrong.jpg</filename><size>{sides}</size>"
    return {f"Annotations/{stem}.xml": f"<annotation>{about}{objects}</annotation>"}


def labelme(stem: str, size: Size, boxes: Sequence[Box]) -> Files:
    shapes = [
        {
            "label": name or UNIDENTIFIED,
            "shape_type": "rotation",
            "points": [[x, y], [x, b], [r, b], [r, y]],
        }
        for x, y, r, b, name in boxes
    ]
    about = {"imagePath": f"..\\frames\\{stem}.jpg", "imageWidth": size[0], "imageHeight": size[1]}
    return {f"images/{stem}.json": json.dumps(about | {"shapes": shapes})}


def table(stem: str, size: Size, boxes: Sequence[Box]) -> Files:
    cells = [",".join(map(str, (_name(box), *box[:4]))) for box in boxes] or [",,,,"]
    rows = [f"{stem}.jpg,{size[0]},{size[1]},{row}" for row in cells]
    return {f"{stem}.csv": "\n".join(["filename,width,height,class,xmin,ymin,xmax,ymax", *rows])}


FORMATS = [coco, yolo, voc, labelme, table]


def _name(box: Box) -> str:
    return box.label or UNIDENTIFIED


def _names(boxes: Sequence[Box]) -> list[str]:
    return sorted({UNIDENTIFIED, *map(_name, boxes)})


def _corner_and_size(box: Box) -> list[float]:
    return [box.left, box.top, box.right - box.left, box.bottom - box.top]
