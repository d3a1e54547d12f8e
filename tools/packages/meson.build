# Names all the system packages that a build lacks, at once. Whoever builds through pip has no ./dev
# to install them.
package_of = {'eigen3': 'libeigen3-dev', 'libhwy': 'libhwy-dev'}
if get_option('gstreamer').enabled()
  package_of += {
    'gstreamer-1.0': 'libgstreamer1.0-dev',
    'gstreamer-video-1.0': 'libgstreamer-plugins-base1.0-dev',
    'libavformat': 'libavformat-dev',
    'libpng': 'libpng-dev',
    'libswscale': 'libswscale-dev',
    'libturbojpeg': 'libturbojpeg0-dev',
    'nlohmann_json': 'nlohmann-json3-dev',
    'pangoft2': 'libpango1.0-dev',
    'vips': 'libvips-dev',
  }
  if with_cuda
    package_of += {'gl': 'libgl-dev', 'gstreamer-cuda-1.0': 'libgstreamer-plugins-bad1.0-dev'}
  endif
endif

missing = find_program('pkg-config', required: false).found() ? [] : ['pkg-config']
foreach library, package : package_of
  if not dependency(library, required: false).found()
    missing += package
  endif
endforeach
if missing.length() > 0
  error('system packages are missing. On Debian or Ubuntu: apt install', ' '.join(missing))
endif
