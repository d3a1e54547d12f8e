libgstcudatensor = shared_library('gstcudatensor-1.0',
  'boundary.cpp',
  'buffer.cpp',
  'dlpack.cpp',
  'foreign.cpp',
  'objects.cpp',
  'releases.cpp',
  'slots.cpp',
  'sources.cpp',
  'streams.cpp',
  'tensor.cpp',
  dependencies: [core_dep, dependency('dl'), dependency('threads')],
  # It registers a GType and runs a thread, so it cannot be unloaded.
  link_args: ['-Wl,-z,nodelete', '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map'],
  link_depends: 'exports.map',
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

# The public headers lie at the path by which programs include them.
install_headers('../cudatensor/cudatensor.h', '../cudatensor/cudatensor.hpp', '../cudatensor/typed.hpp',
  subdir: 'gstreamer-1.0/gst/cudatensor',
)
pkgconfig.generate(libgstcudatensor,
  description: 'The tensors of a cudatensor pipeline, for applications and other elements',
  requires: 'gstreamer-1.0 >= 1.22',
  subdirs: 'gstreamer-1.0',
  variables: ['pluginsdir=${libdir}/gstreamer-1.0'],
)
