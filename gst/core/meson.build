analytics_dep = dependency('gstreamer-analytics-1.0', version: '>= 1.26', include_type: 'system', required: false)
summary('GstTensorMeta', analytics_dep.found() ? 'yes' : 'no; it needs gstreamer-analytics-1.0 from 1.26')

# What the plugin, the tools and the public library share. It has no stable interface, so each
# release has a soname of its own.
libcore = shared_library('gstcudatensor-core',
  'caps.cpp',
  'completion.cpp',
  'engine.cpp',
  'memory.cpp',
  'meta.cpp',
  'storage.cpp',
  'text.cpp',
  with_cuda ? 'upstream_cuda.cpp' : 'upstream_cuda_absent.cpp',
  analytics_dep.found() ? 'upstream_tensors.cpp' : 'upstream_tensors_absent.cpp',
  'video_format.cpp',
  'video_frame.cpp',
  dependencies: [cudatensor_dep, gst_deps, gst_cuda_dep, analytics_dep, dependency('threads')],
  soversion: meson.project_version(),
  override_options: cpp20,
  install: true,
  install_rpath: '$ORIGIN',
)
core_dep = declare_dependency(link_with: libcore, dependencies: [cudatensor_dep, gst_deps])
