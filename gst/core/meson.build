analytics_dep = dependency('gstreamer-analytics-1.0', version: '>= 1.24', include_type: 'system', required: false)
with_tensor_meta = analytics_dep.found() and analytics_dep.version().version_compare('>= 1.26')
summary({
  'GstAnalyticsODMtd': analytics_dep.found() ? 'yes' : 'no; it needs gstreamer-analytics-1.0 from 1.24',
  'GstTensorMeta': with_tensor_meta ? 'yes' : 'no; it needs gstreamer-analytics-1.0 from 1.26',
})

# What the plugin, the tools and the public library share. It has no stable interface, so each
# release has a soname of its own.
libcore = shared_library('gstcudatensor-core',
  'caps.cpp',
  'completion.cpp',
  'engine.cpp',
  'identity.cpp',
  'memory.cpp',
  'meta.cpp',
  'objects.cpp',
  'regions.cpp',
  'storage.cpp',
  'text.cpp',
  with_cuda ? 'upstream_cuda.cpp' : 'upstream_cuda_absent.cpp',
  analytics_dep.found() ? 'upstream_detections.cpp' : 'upstream_detections_absent.cpp',
  with_tensor_meta ? 'upstream_tensors.cpp' : 'upstream_tensors_absent.cpp',
  'video_format.cpp',
  'video_frame.cpp',
  dependencies: [cudatensor_dep, gst_deps, gst_cuda_dep, analytics_dep, dependency('threads')],
  soversion: meson.project_version(),
  override_options: cpp20,
  install: true,
  install_rpath: '$ORIGIN',
)
core_dep = declare_dependency(link_with: libcore, dependencies: [cudatensor_dep, gst_deps])
