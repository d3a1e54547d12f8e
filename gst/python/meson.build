python = import('python').find_installation(pure: false)
python_headers_dep = python.dependency(required: false)
if not python_headers_dep.found()
  error('Python.h is missing. On Debian or Ubuntu: apt install python3-dev')
endif

# Relative, so that the package finds the libraries wherever the prefix is moved.
package_dir = python.get_install_dir() / 'cudatensor'
libraries_from_package = run_command(python, '-c', 'import os, sys; print(os.path.relpath(*sys.argv[1:]))',
  get_option('prefix') / get_option('libdir'), get_option('prefix') / package_dir,
  check: true,
).stdout().strip()

native_sources = files(
  'native/batch.cpp',
  'native/dlpack.cpp',
  'native/frames.cpp',
  'native/module.cpp',
  'native/pipeline.cpp',
  'native/properties.cpp',
  'native/sources.cpp',
  'native/tap.cpp',
)
subdir('cudatensor')
