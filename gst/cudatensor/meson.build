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

libgstcudatensor = shared_library('gstcudatensor-1.0',
  'api/boundary.cpp',
  'api/buffer.cpp',
  'api/dlpack.cpp',
  'api/foreign.cpp',
  'api/slots.cpp',
  'api/streams.cpp',
  'api/tensor.cpp',
  dependencies: [core_dep, dependency('dl'), dependency('threads')],
  # It registers a GType and runs a thread, so it cannot be unloaded.
  link_args: ['-Wl,-z,nodelete', '-Wl,--version-script=' + meson.current_source_dir() / 'api/exports.map'],
  link_depends: 'api/exports.map',
  soversion: 0,
  override_options: cpp20,
  install: true,
  install_rpath: '$ORIGIN',
)
gstcudatensor_dep = declare_dependency(
  link_with: libgstcudatensor,
  include_directories: root_include,
  dependencies: gst_deps[0],
)
meson.override_dependency('gstcudatensor-1.0', gstcudatensor_dep)

install_headers('cudatensor.h', 'cudatensor.hpp', 'typed.hpp', subdir: 'gstreamer-1.0/gst/cudatensor')
pkgconfig.generate(libgstcudatensor,
  description: 'The tensors of a cudatensor pipeline, for applications and other elements',
  requires: 'gstreamer-1.0 >= 1.22',
  subdirs: 'gstreamer-1.0',
  variables: ['pluginsdir=${libdir}/gstreamer-1.0'],
)
