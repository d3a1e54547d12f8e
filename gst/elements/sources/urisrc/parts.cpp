#include "gst/elements/sources/urisrc/parts.hpp"

#include <fcntl.h>
#include <gio/gio.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "gst/core/caps.hpp"
#include "gst/elements/sources/urisrc/coding.hpp"
#include "gst/media/decoder.hpp"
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
  g_object_set(source, "latency", settings.latency, "protocols", settings.protocols,
               "add-reference-timestamp-meta", TRUE, nullptr);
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

void trust(GstElement* source, const std::string& file) {
  if (g_object_class_find_property(G_OBJECT_GET_CLASS(source), "tls-database") == nullptr) return;
  require(g_file_test(file.c_str(), G_FILE_TEST_IS_REGULAR), "tls-ca-file is ", file,
          ", which is not a file");
  g_autoptr(GError) error = nullptr;
  g_autoptr(GTlsDatabase) anchors =
      g_tls_file_database_new(std::filesystem::absolute(file).c_str(), &error);
  if (anchors == nullptr) throw InvalidArgument(concat("cannot use ", file, ": ", error->message));
  g_object_set(source, "tls-database", anchors, nullptr);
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
  if (!settings.tls_ca_file.empty()) trust(source.get(), settings.tls_ca_file);
  if (address.is_http() && address.is_camera()) {
    set_if_present(source, "is-live", "true");
    // Giving up and trying again are left to us.
    set_if_present(source, "timeout", "0");
    set_if_present(source, "retries", "0");
  }
  return source;
}

int descriptors_for(const Address& address, const UriSourceSettings& settings) {
  // Each is one more than the peak on GStreamer 1.22.
  const int of_decoder = is_usable("nvh264dec") ? 3 : 0;
  if (!address.is_camera()) return of_decoder + (address.path().empty() ? 8 : 4);
  return of_decoder +
         (address.is_rtsp() && settings.protocols != GST_RTSP_LOWER_TRANS_TCP ? 16 : 5);
}

std::string no_decoder_for(std::string_view media) {
  return concat("GStreamer has no decoder for ", media, "; install one");
}

GpuDecoding::Memory memory_for(GstPad* pad) {
  const Ref<GstCaps> in_cuda = in_cuda_memory(Ref(gst_caps_from_string(kVideoMedia)).get());
  const bool takes_it = !gst_caps_is_empty(Ref(gst_pad_peer_query_caps(pad, in_cuda.get())).get());
  return takes_it ? GpuDecoding::Memory::cuda : GpuDecoding::Memory::host;
}

Ref<GstElement> make_filter(const Ref<GstCaps>& caps) {
  Ref<GstElement> filter = make_element("capsfilter");
  g_object_set(filter.get(), "caps", caps.get(), nullptr);
  return filter;
}

std::vector<Ref<GstElement>> make_converters(const GstCaps* caps) {
  const std::string media = gst_structure_get_name(gst_caps_get_structure(caps, 0));
  if (media == kVideoMedia) return {};

  // A parser of our own repacks the stream, and makes each key frame whole by itself.
  std::vector<Ref<GstElement>> chain;
  const Ref in_any_packing(gst_caps_copy_nth(caps, 0));
  const std::vector<Factory> parsers = factories_for(GST_ELEMENT_FACTORY_TYPE_PARSER, caps);
  if (const auto parser = std::ranges::find_if(parsers, converts); parser != parsers.end()) {
    set_if_present(chain.emplace_back(make_element(GST_OBJECT_NAME(parser->get()))),
                   "config-interval", "-1");
    gst_structure_remove_fields(gst_caps_get_structure(in_any_packing.get(), 0), "stream-format",
                                "alignment", nullptr);
  }
  Ref<GstCaps> wanted = Coding::packing_for(caps);
  if (!wanted) {
    // A decoder whose frames we could not read, as in another kind of GPU memory, is passed over.
    wanted = Ref(gst_caps_from_string(kVideoMedia));
    const std::vector<Factory> decoders =
        factories_for(GST_ELEMENT_FACTORY_TYPE_DECODER, in_any_packing.get());
    const auto decoder = std::ranges::find_if(decoders, [&](const Factory& factory) {
      return gst_element_factory_can_src_any_caps(factory.get(), wanted.get());
    });
    require(decoder != decoders.end(), no_decoder_for(media));
    chain.push_back(make_element(GST_OBJECT_NAME(decoder->get())));
  }
  chain.push_back(make_filter(wanted));
  return chain;
}

}  // namespace cudatensor::gst
