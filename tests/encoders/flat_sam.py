"""A stand-in for SAM, for pictures in which each object has one gray."""

import cv2
import numpy as np
from scipy import ndimage

from gmmstudio.encoders.sam import CELL, TOKEN, Embedding, Masks, Role

SIDE = TOKEN // CELL


class FlatSam:
    """Its mask is the area of one gray under the first point, or under the middle of a box."""

    def __init__(self):
        self.encoded, self.prompts = [], []

    def encode(self, rgb, task):
        self.encoded.append(rgb.shape[:2])
        rows, columns = rgb.shape[0] // TOKEN, rgb.shape[1] // TOKEN
        gray = cv2.resize(rgb @ np.float32([0.7, 0.1, 0.2]), (SIDE * columns, SIDE * rows))
        y, x = (np.indices(gray.shape) + 0.5) / np.reshape(gray.shape, (2, 1, 1))
        planes = (gray, x, y, gray)
        return Embedding(*(p.reshape(rows, SIDE, columns, SIDE).swapaxes(1, 2) for p in planes))

    def decode(self, pictures, points, roles):
        masks = []
        for picture, own, its_roles in zip(pictures, points, roles, strict=True):
            self.prompts.append(list(its_roles))
            gray, x, y, _ = (p.swapaxes(1, 2).reshape(SIDE * len(p), -1) for p in picture)
            corners = own[its_roles >= Role.TOP_LEFT]
            place = corners.mean(axis=0) if len(corners) else own[0]
            nearest = np.hypot(x - place[0], y - place[1]).argmin()
            areas = ndimage.label(abs(gray - gray.flat[nearest]) < 0.04)[0]
            inside = areas == areas.flat[nearest]
            depths = ndimage.distance_transform_edt(inside) - ndimage.distance_transform_edt(
                ~inside
            )
            masks.append([(depths / 2).clip(-9, 9)] * 4)  # doubtful near the outline, as SAM is
        return Masks(np.float32(masks), np.full((len(masks), 4), 0.9))
