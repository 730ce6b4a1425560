"""Stands in for a vendor's closed program: `vendor_isp.py IN.raw OUT.png`, for 128×96 RGGB in MIPI RAW10."""

import sys

import cv2
import numpy as np

groups = np.fromfile(sys.argv[1], np.uint8).reshape(96, -1, 5).astype(np.uint16)
counts = (groups[..., :4] << 2 | groups[..., 4:] >> np.uint16([0, 2, 4, 6]) & 3).reshape(96, 128)
linear = (cv2.demosaicing(counts, cv2.COLOR_BayerRGGB2BGR_EA) - 64.0) / (1023 - 64) * (1.6, 1.0, 2.0)
picture = cv2.medianBlur(np.uint8(255 * linear.clip(0, 1) ** (1 / 2.2) + 0.5), 3)
cv2.imwrite(sys.argv[2], picture[4:-4, 4:-4])  # like many ISPs, it drops a border
