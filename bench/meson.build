# One source for each family of rows, and one for a peer that needs a library of its own.
bench_host_sources = files(
  'detect.cpp',
  'harness.cpp',
  'limits.cpp',
  'measures.cpp',
  'mosaic.cpp',
  'resize.cpp',
  'resize_npp.cpp',
  'sort.cpp',
  'statistics.cpp',
  'track.cpp',
  '../tests/kernels/reduce/reference.cpp',
  '../tests/support/resize_reference.cpp',
)
bench_cuda_sources = files(
  'library_items.cu',
  'library_search.cu',
  'sort_cub.cu',
  'statistics_cub.cu',
)

bench_gpu_dep = with_cuda ? declare_dependency(
  link_with: static_library('bench-gpu', compile_cuda.process('gpu.cu')),
  dependencies: cudart_dep,
) : []
bench_deps = [cudatensor_dep, bench_gpu_dep, dependency('benchmark'), openmp_dep]

with_npp = with_cuda and cpp.has_header('npp.h', dependencies: cuda_headers_dep)
foreach name : with_npp ? ['nppc', 'nppial', 'nppicc', 'nppidei', 'nppig'] : []
  bench_deps += cpp.find_library(name, dirs: cuda_library_dirs)
endforeach

raft = with_cuda ? get_option('raft') : ''
raft_objects = []
if raft != ''
  raft_args = ['-std=c++20', '-w', '-DRAFT_SYSTEM_LITTLE_ENDIAN=1', '-I' + raft / 'libraft/include/rapids']
  foreach package : ['libraft', 'librmm', 'rapids_logger']
    raft_args += '-I' + raft / package / 'include'
  endforeach
  raft_objects = compile_cuda.process('top_k_raft.cu', extra_args: raft_args)
  bench_deps += cpp.find_library('rmm', dirs: raft / 'librmm/lib64')
  bench_deps += cpp.find_library('rapids_logger', dirs: raft / 'rapids_logger/lib64')
endif

executable('kernel_bench',
  bench_host_sources,
  raft_objects,
  with_cuda ? compile_cuda.process(bench_cuda_sources, extra_args: as_portable) : [],
  cpp_args: [
    '-DCUDATENSOR_WITH_NPP=@0@'.format(with_npp.to_int()),
    '-DCUDATENSOR_WITH_RAFT=@0@'.format((raft != '').to_int()),
  ],
  dependencies: bench_deps,
)

if is_variable('plugin')
  executable('pipeline_bench', 'throughput.cpp',
    dependencies: [cudatensor_dep, bench_gpu_dep, gst_deps, dependency('nlohmann_json')],
  )
  if with_cuda and with_onnxruntime
    executable('model_bench', 'model.cpp',
      '../gst/elements/analyze/infer/onnx_runtime.cpp',
      '../gst/elements/analyze/infer/session.cpp',
      dependencies: [core_dep, onnxruntime_dep, dependency('nlohmann_json')],
    )
  endif
  executable('camera_bench', 'cameras.cpp', dependencies: [core_dep, bench_gpu_dep, dependency('nlohmann_json')])
  executable('live_bench', 'live.cpp',
    dependencies: [
      core_dep,
      dependency('gstreamer-app-1.0', include_type: 'system'),
      dependency('nlohmann_json'),
    ],
  )
endif
