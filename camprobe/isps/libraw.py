"""LibRaw, a black box that stands in for a hardware ISP."""

import io
from dataclasses import dataclass

import numpy as np
import rawpy
from numpy.typing import NDArray

from camprobe.isps.base import BlackBoxIsp
from camprobe.raw.dng import encode_dng
from camprobe.raw.frame import RawInfo


@dataclass(frozen=True)
class LibRaw(BlackBoxIsp):
    """FBDD noise reduction, AHD demosaicing and a median filter on the colour differences."""

    median_passes: int = 1

    def develop_frame(self, counts: NDArray[np.uint16], info: RawInfo) -> NDArray[np.uint8]:
        with rawpy.imread(io.BytesIO(encode_dng(counts, info))) as file:
            return file.postprocess(
                demosaic_algorithm=rawpy.DemosaicAlgorithm.AHD,
                fbdd_noise_reduction=rawpy.FBDDNoiseReductionMode.Full,
                median_filter_passes=self.median_passes,
                use_camera_wb=True,
                # Otherwise one bright pixel changes the exposure of the whole frame.
                no_auto_bright=True,
                adjust_maximum_thr=0,
                user_flip=0,
                gamma=(2.4, 12.92),
            )
