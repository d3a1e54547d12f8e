#include "gst/elements/sources/urisrc/coding.hpp"

#include "gst/core/caps.hpp"

namespace cudatensor::gst {
namespace {

struct Codec {
  AVCodecID id;
  const char* caps;
  const char* packing;
};

constexpr Codec kCodecs[] = {
    {AV_CODEC_ID_H264, "video/x-h264", ",stream-format=byte-stream,alignment=au"},
    {AV_CODEC_ID_HEVC, "video/x-h265", ",stream-format=byte-stream,alignment=au"},
    {AV_CODEC_ID_MJPEG, "image/jpeg", ""},
    {AV_CODEC_ID_VP8, "video/x-vp8", ""},
    {AV_CODEC_ID_VP9, "video/x-vp9", ""},
    {AV_CODEC_ID_AV1, "video/x-av1", ",stream-format=obu-stream,alignment=tu"},
    {AV_CODEC_ID_MPEG1VIDEO, "video/mpeg,mpegversion=1,systemstream=false", ""},
    {AV_CODEC_ID_MPEG2VIDEO, "video/mpeg,mpegversion=2,systemstream=false", ""},
    {AV_CODEC_ID_MPEG4, "video/mpeg,mpegversion=4,systemstream=false", ""},
};

bool may_be(const GstCaps* caps, const Codec& codec) {
  return gst_caps_can_intersect(caps, Ref(gst_caps_from_string(codec.caps)).get()) &&
         avcodec_find_decoder(codec.id) != nullptr;
}

// Near enough to tell whether a GPU may take it.
AVPixelFormat pixels_of(const GstStructure* fields) {
  const char* chroma = gst_structure_get_string(fields, "chroma-format");
  guint bits = 8;
  gst_structure_get_uint(fields, "bit-depth-luma", &bits);
  if (chroma == nullptr || g_str_equal(chroma, "4:2:0"))
    return bits > 8 ? AV_PIX_FMT_YUV420P10 : AV_PIX_FMT_YUV420P;
  return g_str_equal(chroma, "4:4:4") ? AV_PIX_FMT_YUV444P : AV_PIX_FMT_YUV422P;
}

}  // namespace

Ref<GstCaps> Coding::packing_for(const GstCaps* caps) {
  // Early caps may leave the version of MPEG open.
  std::string packings;
  for (const Codec& codec : kCodecs) {
    if (may_be(caps, codec)) packings += concat(codec.caps, codec.packing, ';');
  }
  return Ref(packings.empty() ? nullptr : gst_caps_from_string(packings.c_str()));
}

Coding::Coding(Ref<GstCaps> given) : caps(std::move(given)), kind(to_string(caps.get())) {
  const GstStructure* fields = gst_caps_get_structure(caps.get(), 0);
  gst_structure_get_fraction(fields, "framerate", &rate.num, &rate.den);
  gst_structure_get_fraction(fields, "pixel-aspect-ratio", &aspect.num, &aspect.den);
  const Codec* codec =
      std::ranges::find_if(kCodecs, [&](const Codec& each) { return may_be(caps.get(), each); });
  if (codec == std::end(kCodecs)) return;

  parameters = av::own(avcodec_parameters_alloc());
  AVCodecParameters& own = *parameters;
  own.codec_type = AVMEDIA_TYPE_VIDEO;
  own.codec_id = codec->id;
  own.format = pixels_of(fields);
  gst_structure_get(fields, "width", G_TYPE_INT, &own.width, "height", G_TYPE_INT, &own.height,
                    nullptr);
  kind = concat(codec->caps, ',', own.width, ',', own.height, ',', own.format);
  if (const GValue* value = gst_structure_get_value(fields, "codec_data");
      value != nullptr && GST_VALUE_HOLDS_BUFFER(value)) {
    const size_t size = gst_buffer_get_size(gst_value_get_buffer(value));
    own.extradata = static_cast<uint8_t*>(av_mallocz(size + AV_INPUT_BUFFER_PADDING_SIZE));
    if (own.extradata == nullptr) throw std::bad_alloc();
    own.extradata_size =
        static_cast<int>(gst_buffer_extract(gst_value_get_buffer(value), 0, own.extradata, size));
    kind.append(own.extradata, own.extradata + size);
  }
}

}  // namespace cudatensor::gst
