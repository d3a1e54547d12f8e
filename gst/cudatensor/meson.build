libgstcudatensor = shared_library('gstcudatensor-1.0',
  'caps.cpp',
  'completion.cpp',
  'engine.cpp',
  'memory.cpp',
  'meta.cpp',
  'storage.cpp',
  'text.cpp',
  with_cuda ? 'upstream_cuda.cpp' : 'upstream_cuda_absent.cpp',
  'video_format.cpp',
  'video_frame.cpp',
  dependencies: [cudatensor_dep, gst_deps, gst_cuda_dep, dependency('threads')],
  soversion: 0,
  install: true,
)
gstcudatensor_dep = declare_dependency(
  link_with: libgstcudatensor,
  dependencies: [cudatensor_dep, gst_deps],
)
