// Every function that is modelled, with the version of its signature in cudaTypedefs.h.
#pragma once

// clang-format off
#define STAND_IN_ENTRY_POINTS(X) \
  X(cuInit, 2000) X(cuDriverGetVersion, 2020) X(cuGetProcAddress, 12000) \
  X(cuGetErrorName, 6000) X(cuGetErrorString, 6000) X(cuLogsDumpToMemory, 12090) \
  X(cuDeviceGetCount, 2000) X(cuDeviceGet, 2000) X(cuDeviceGetName, 2000) \
  X(cuDeviceGetAttribute, 2000) X(cuDeviceGetUuid, 9020) X(cuDeviceGetUuid, 11040) \
  X(cuDeviceCanAccessPeer, 4000) X(cuDeviceTotalMem, 3020) \
  X(cuDevicePrimaryCtxRetain, 7000) X(cuDevicePrimaryCtxRelease, 11000) \
  X(cuCtxPushCurrent, 4000) X(cuCtxPopCurrent, 4000) X(cuCtxGetCurrent, 4000) \
  X(cuCtxSetCurrent, 4000) X(cuCtxGetDevice, 2000) X(cuCtxSynchronize, 2000) \
  X(cuMemAlloc, 3020) X(cuMemFree, 3020) X(cuMemGetInfo, 3020) X(cuMemGetAddressRange, 3020) \
  X(cuMemHostAlloc, 2020) X(cuMemAllocHost, 3020) X(cuMemFreeHost, 2000) \
  X(cuMemHostGetDevicePointer, 3020) X(cuPointerGetAttributes, 7000) \
  X(cuMemcpyHtoDAsync, 3020) X(cuMemcpyDtoHAsync, 3020) X(cuMemcpyDtoDAsync, 3020) \
  X(cuMemcpyAsync, 4000) X(cuMemcpy2DAsync, 3020) X(cuMemcpyHtoD, 3020) X(cuMemcpyDtoH, 3020) \
  X(cuMemsetD8Async, 3020) X(cuMemsetD32Async, 3020) \
  X(cuCtxGetStreamPriorityRange, 5050) X(cuStreamCreateWithPriority, 5050) \
  X(cuStreamCreate, 2000) X(cuStreamDestroy, 4000) X(cuStreamSynchronize, 2000) \
  X(cuStreamGetCtx, 9020) \
  X(cuStreamQuery, 2000) X(cuStreamWaitEvent, 3020) X(cuLaunchHostFunc, 10000) \
  X(cuEventCreate, 2000) X(cuEventDestroy, 4000) X(cuEventRecord, 2000) \
  X(cuEventRecordWithFlags, 11010) X(cuEventQuery, 2000) X(cuEventSynchronize, 2000) \
  X(cuEventElapsedTime, 2000) X(cuEventElapsedTime, 12080) \
  X(cuModuleLoadData, 2000) X(cuModuleUnload, 2000) X(cuModuleGetFunction, 2000) \
  X(cuFuncGetAttribute, 2020) X(cuFuncSetAttribute, 9000) X(cuFuncGetParamInfo, 12040) \
  X(cuLaunchKernel, 4000) X(cuLaunchKernelEx, 11060) \
  X(cuGraphCreate, 10000) X(cuGraphDestroy, 10000) X(cuGraphAddNode, 12030) \
  X(cuGraphConditionalHandleCreate, 12030) X(cuGraphGetNodes, 10000) X(cuGraphGetEdges, 12030) \
  X(cuGraphNodeGetType, 10000) X(cuGraphInstantiateWithFlags, 11040) X(cuGraphExecUpdate, 12000) \
  X(cuGraphExecDestroy, 10000) X(cuGraphLaunch, 10000) \
  X(cuStreamBeginCapture, 10010) X(cuStreamBeginCaptureToGraph, 12030) \
  X(cuStreamIsCapturing, 10000) X(cuStreamGetCaptureInfo, 12030) \
  X(cuStreamUpdateCaptureDependencies, 12030) X(cuStreamEndCapture, 10000) \
  X(cuIpcGetMemHandle, 4010) X(cuIpcOpenMemHandle, 11000) \
  X(cuIpcCloseMemHandle, 4010) \
  X(cuMemCreate, 10020) X(cuMemRelease, 10020) X(cuMemGetAllocationGranularity, 10020) \
  X(cuMemExportToShareableHandle, 10020) X(cuMemImportFromShareableHandle, 10020) \
  X(cuMemAddressReserve, 10020) X(cuMemAddressFree, 10020) X(cuMemMap, 10020) \
  X(cuMemUnmap, 10020) X(cuMemSetAccess, 10020) \
  X(cuMulticastCreate, 12010) X(cuMulticastAddDevice, 12010) X(cuMulticastBindMem, 12010) \
  X(cuMulticastUnbind, 12010) X(cuMulticastGetGranularity, 12010)
// clang-format on
