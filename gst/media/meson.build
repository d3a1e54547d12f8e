media_deps = [core_dep]
foreach name : ['libavcodec', 'libavformat', 'libavutil', 'libswscale', 'libturbojpeg', 'vips']
  media_deps += dependency(name, include_type: 'system')
endforeach

media_dep = declare_dependency(
  link_with: static_library('media',
    'decoder.cpp',
    'demuxer.cpp',
    'exif.cpp',
    'footage.cpp',
    'frame_maker.cpp',
    'jpeg.cpp',
    'jpeg_hardware.cpp',
    'picture_reader.cpp',
    'reader.cpp',
    'sampling.cpp',
    'video_reader.cpp',
    dependencies: media_deps,
    gnu_symbol_visibility: 'hidden',
    override_options: cpp20,
  ),
)
