"""In place of OpenCV 4's `cv2.dnn`, for Darknet models. Names, arguments and results are OpenCV's."""

from darkpy.dnn.blob import blobFromImage, blobFromImages
from darkpy.dnn.boxes import GAUSSIAN, LINEAR, NMSBoxes, NMSBoxesBatched, softNMSBoxes
from darkpy.dnn.detection import DetectionModel
from darkpy.dnn.net import Net, getAvailableTargets
from darkpy.dnn.reading import readNet, readNetFromDarknet

__all__ = [
    "DetectionModel",
    "NMSBoxes",
    "NMSBoxesBatched",
    "Net",
    "blobFromImage",
    "blobFromImages",
    "getAvailableTargets",
    "readNet",
    "readNetFromDarknet",
    "softNMSBoxes",
]

DNN_BACKEND_DEFAULT = 0
DNN_BACKEND_HALIDE = 1
DNN_BACKEND_INFERENCE_ENGINE = 2
DNN_BACKEND_OPENCV = 3
DNN_BACKEND_VKCOM = 4
DNN_BACKEND_CUDA = 5
DNN_BACKEND_WEBNN = 6
DNN_BACKEND_TIMVX = 7
DNN_BACKEND_CANN = 8

DNN_TARGET_CPU = 0
DNN_TARGET_OPENCL = 1
DNN_TARGET_OPENCL_FP16 = 2
DNN_TARGET_MYRIAD = 3
DNN_TARGET_VULKAN = 4
DNN_TARGET_FPGA = 5
DNN_TARGET_CUDA = 6
DNN_TARGET_CUDA_FP16 = 7
DNN_TARGET_HDDL = 8
DNN_TARGET_NPU = 9
DNN_TARGET_CPU_FP16 = 10

SOFT_NMSMETHOD_SOFTNMS_LINEAR = SoftNMSMethod_SOFTNMS_LINEAR = LINEAR
SOFT_NMSMETHOD_SOFTNMS_GAUSSIAN = SoftNMSMethod_SOFTNMS_GAUSSIAN = GAUSSIAN
