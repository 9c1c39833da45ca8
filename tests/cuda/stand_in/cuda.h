#pragma once

// Stands in for the part of CUDA's driver that the back end uses.

enum CUresult { CUDA_SUCCESS };
enum CUmoduleLoadingMode { CU_MODULE_EAGER_LOADING, CU_MODULE_LAZY_LOADING };

CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode* mode);
