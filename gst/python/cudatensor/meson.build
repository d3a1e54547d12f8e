# This folder of the build is the package too, for PYTHONPATH.
package_files = files(
  '__init__.py',
  '_batch.py',
  '_files.py',
  '_forks.py',
  '_library.py',
  '_native.pyi',
  '_objects.py',
  '_pipeline.py',
  '_properties.py',
  '_pushed.py',
  '_records.py',
  '_runner.py',
  '_system.py',
  '_tensor.py',
  'gallery.py',
  'py.typed',
)
python.install_sources(package_files, subdir: 'cudatensor')
foreach file : package_files
  import('fs').copyfile(file)
endforeach

# Not extension_module(), which knows the stable ABI only from Meson 1.3.
shared_module('_native', native_sources,
  name_prefix: '',
  name_suffix: 'abi3.so',
  cpp_args: '-DPy_LIMITED_API=0x030b0000',
  dependencies: [gstcudatensor_dep, core_dep, python_headers_dep.as_system(), dependency('dl')],
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: package_dir,
  install_rpath: '$ORIGIN' / libraries_from_package,
  install_tag: 'python-runtime',
)
