#include "gst/elements/sources/urisrc/parts.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "gst/core/caps.hpp"
#include "tensor/error.hpp"

namespace cudatensor::gst {
namespace {

using Factory = Ref<GstElementFactory>;

// As text, because the type of a property differs from one source to another.
void set_if_present(const Ref<GstElement>& element, const char* name, const std::string& value) {
  if (g_object_class_find_property(G_OBJECT_GET_CLASS(element.get()), name) != nullptr)
    gst_util_set_object_arg(G_OBJECT(element.get()), name, value.c_str());
}

void shorten(GstElement* source, const char* timeout, guint64 microseconds) {
  guint64 usual = 0;
  g_object_get(source, timeout, &usual, nullptr);
  g_object_set(source, timeout, std::min(usual, microseconds), nullptr);
}

void set_up_rtsp(GstElement* source, const UriSourceSettings& settings) {
  g_object_set(source, "latency", settings.latency, "protocols", settings.protocols, nullptr);
  if (const guint64 stall = settings.stall_timeout / GST_USECOND; stall > 0) {
    // Where UDP is blocked, the change to TCP must come before the camera is given up.
    shorten(source, "timeout", stall / 2);
    // On rare occasions a stop waits this long for a frozen server.
    shorten(source, "tcp-timeout", stall);
  }
  const auto is_video = +[](GstElement*, guint, GstCaps* caps, gpointer) -> gboolean {
    return g_strcmp0(gst_structure_get_string(gst_caps_get_structure(caps, 0), "media"), "video") ==
           0;
  };
  g_signal_connect(source, "select-stream", G_CALLBACK(is_video), nullptr);
}

// filesrc would block on it where no stop could reach, and would open it twice. Null for a file.
Ref<GstElement> make_pipe_source(const Address& address) {
  const std::string path = address.path();
  std::error_code left_to_filesrc;
  const int pipe = std::filesystem::is_fifo(path, left_to_filesrc)
                       ? open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)
                       : -1;
  if (pipe < 0) return {};
  Ref<GstElement> source = make_element("fdsrc");
  g_object_set(source.get(), "fd", pipe, nullptr);
  g_object_weak_ref(
      G_OBJECT(source.get()), [](gpointer own, GObject*) { close(GPOINTER_TO_INT(own)); },
      GINT_TO_POINTER(pipe));
  return source;
}

// Those of this class that may take `caps`, the highest rank first.
std::vector<Factory> factories_for(GstElementFactoryListType type, const GstCaps* caps) {
  GList* all = g_list_sort(gst_element_factory_list_get_elements(type, GST_RANK_MARGINAL),
                           gst_plugin_feature_rank_compare_func);
  std::vector<Factory> found;
  for (const GList* item = all; item != nullptr; item = item->next) {
    auto* factory = static_cast<GstElementFactory*>(item->data);
    if (gst_element_factory_can_sink_any_caps(factory, caps))
      found.push_back(Factory::share(factory));
  }
  gst_plugin_feature_list_free(all);
  return found;
}

bool gives_cuda_memory(const Factory& factory) {
  const Ref caps(gst_caps_from_string(concat(kVideoMedia, '(', kCudaFeature, ')').c_str()));
  return gst_element_factory_can_src_any_caps(factory.get(), caps.get()) &&
         !gst_element_factory_can_src_all_caps(factory.get(), GST_CAPS_ANY);
}

// Upstream has a decoder for each GPU, such as nvh264device1dec.
bool is_on(const Factory& decoder, guint device) {
  const Ref<GstElement> made = make_element(GST_OBJECT_NAME(decoder.get()));
  guint own = device;
  if (g_object_class_find_property(G_OBJECT_GET_CLASS(made.get()), "cuda-device-id") != nullptr)
    g_object_get(made.get(), "cuda-device-id", &own, nullptr);
  return own == device;
}

bool converts(const Factory& parser) {
  return g_strrstr(gst_element_factory_get_metadata(parser.get(), GST_ELEMENT_METADATA_KLASS),
                   "Converter") != nullptr;
}

}  // namespace

Ref<GstElement> make_element(const char* factory) {
  GstElement* element = gst_element_factory_make(factory, nullptr);
  if (element == nullptr) throw Error(concat("GStreamer has no ", factory, "; install its plugin"));
  return take_floating(element);
}

Ref<GstElement> make_source(const Address& address, const UriSourceSettings& settings) {
  if (Ref<GstElement> pipe = make_pipe_source(address)) return pipe;
  g_autoptr(GError) error = nullptr;
  GstElement* made =
      gst_uri_is_valid(address.uri.c_str())
          ? gst_element_make_from_uri(GST_URI_SRC, address.uri.c_str(), nullptr, &error)
          : nullptr;
  require(made != nullptr, "cannot read ", address.name, ": ",
          error != nullptr ? address.censor(error->message) : "it is not a URI");
  Ref<GstElement> source = take_floating(made);
  if (!address.user.empty()) {
    set_if_present(source, "user-id", address.user);
    set_if_present(source, "user-pw", address.password);
  }
  if (address.is_rtsp()) set_up_rtsp(source.get(), settings);
  if (address.is_http()) {
    set_if_present(source, "is-live", "true");
    // Giving up and trying again are left to us.
    set_if_present(source, "timeout", "0");
    set_if_present(source, "retries", "0");
  }
  return source;
}

int descriptors_for(const Address& address, const UriSourceSettings& settings) {
  // Each is one more than the peak on GStreamer 1.22.
  if (!address.is_camera()) return 4;
  return address.is_rtsp() && settings.protocols != GST_RTSP_LOWER_TRANS_TCP ? 16 : 5;
}

std::string no_decoder_for(std::string_view media) {
  return concat("GStreamer has no decoder for ", media, "; install one");
}

DecoderChain make_decoder(const GstCaps* caps, Decoding decoding, std::optional<guint> device) {
  const std::string media = gst_structure_get_name(gst_caps_get_structure(caps, 0));
  if (media == kVideoMedia) return {};

  // A parser of our own repacks the stream as the decoder wants it.
  DecoderChain decoder;
  const Ref in_any_packing(gst_caps_copy_nth(caps, 0));
  const std::vector<Factory> parsers = factories_for(GST_ELEMENT_FACTORY_TYPE_PARSER, caps);
  if (const auto parser = std::ranges::find_if(parsers, converts); parser != parsers.end()) {
    decoder.chain.push_back(make_element(GST_OBJECT_NAME(parser->get())));
    gst_structure_remove_fields(gst_caps_get_structure(in_any_packing.get(), 0), "stream-format",
                                "alignment", nullptr);
  }

  // Rules out the bins that decode an alpha stream too, which outrank the plain decoders.
  gst_caps_set_simple(in_any_packing.get(), "codec-alpha", G_TYPE_BOOLEAN, FALSE, nullptr);

  // By rank alone, 1.22 takes libav before NVDEC. JPEG stays on the CPU, which reads every kind.
  std::vector<Factory> found =
      factories_for(GST_ELEMENT_FACTORY_TYPE_DECODER, in_any_packing.get());
  if (decoding == Decoding::cpu_only || media == "image/jpeg")
    std::erase_if(found, gives_cuda_memory);
  const auto on_cpu = std::stable_partition(found.begin(), found.end(), gives_cuda_memory);
  const auto placed = std::find_if(found.begin(), on_cpu, [&](const Factory& factory) {
    return !device || is_on(factory, *device);
  });
  if (placed != on_cpu) std::iter_swap(found.begin(), placed);
  require(!found.empty(), no_decoder_for(media));
  decoder.chain.push_back(make_element(GST_OBJECT_NAME(found.front().get())));
  decoder.is_on_gpu = gives_cuda_memory(found.front());
  return decoder;
}

}  // namespace cudatensor::gst
