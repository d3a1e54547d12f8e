// Hardware that no test machine has, through elements that stand in for its own.
#include <gst/base/gstpushsrc.h>

#include <atomic>
#include <thread>

#include "tests/gst/urisrc/fixture.hpp"

namespace cudatensor::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// Outranks all of GStreamer's own while it exists.
class Registered {
 public:
  Registered(const char* name, GType type) : name_(name) {
    gst_element_register(nullptr, name, GST_RANK_PRIMARY + 99, type);
  }
  ~Registered() {
    gst_registry_remove_feature(gst_registry_get(),
                                GST_PLUGIN_FEATURE(Ref(gst_element_factory_find(name_)).get()));
  }

 private:
  const char* name_;
};

void add_template(gpointer klass, const char* name, GstPadDirection direction, const char* caps) {
  gst_element_class_add_pad_template(
      GST_ELEMENT_CLASS(klass),
      gst_pad_template_new(name, direction, GST_PAD_ALWAYS, Ref(gst_caps_from_string(caps)).get()));
}

std::atomic<bool> is_plugged_in = false;

// As v4l2src, it has several modes, and fails while its device is away.
GType usb_camera_type() {
  const auto init_class = [](gpointer klass, gpointer) {
    add_template(klass, "src", GST_PAD_SRC,
                 "video/x-raw,format=YUY2,width={64,32},height=24,framerate=20/1");
    gst_element_class_set_static_metadata(GST_ELEMENT_CLASS(klass), "USB", "Source/Video",
                                          "Stands in", "Tests");
    GST_PUSH_SRC_CLASS(klass)->create = [](GstPushSrc* source, GstBuffer** frame) {
      std::this_thread::sleep_for(50ms);
      if (!is_plugged_in) {
        GST_ELEMENT_ERROR(source, RESOURCE, NOT_FOUND, ("No such device"), (nullptr));
        return GST_FLOW_ERROR;
      }
      constexpr size_t kBytes = size_t{64} * 24 * 2;
      *frame = gst_buffer_new_wrapped(g_malloc0(kBytes), kBytes);
      return GST_FLOW_OK;
    };
  };
  const auto init = [](GTypeInstance* source, gpointer) {
    gst_base_src_set_live(GST_BASE_SRC(source), TRUE);
    gst_base_src_set_format(GST_BASE_SRC(source), GST_FORMAT_TIME);
  };
  const GInterfaceInfo uris{[](gpointer functions, gpointer) {
    static const gchar* const kSchemes[] = {"v4l2", nullptr};
    auto& own = *static_cast<GstURIHandlerInterface*>(functions);
    own.get_type = [](GType) { return GST_URI_SRC; };
    own.get_protocols = [](GType) -> const gchar* const* { return kSchemes; };
    own.get_uri = [](GstURIHandler*) -> gchar* { return nullptr; };
    own.set_uri = [](GstURIHandler*, const gchar* uri, GError**) {
      return g_str_has_suffix(uri, ":///dev/video99");
    };
  }};
  const GType type =
      g_type_register_static_simple(GST_TYPE_PUSH_SRC, "StandInUsbCamera", sizeof(GstPushSrcClass),
                                    init_class, sizeof(GstPushSrc), init, GTypeFlags{});
  g_type_add_interface_static(type, GST_TYPE_URI_HANDLER, &uris);
  return type;
}

TEST(UsbCamera, M3ItHasTheModeAskedForAndMayBeUnplugged) {
  static const GType type = usb_camera_type();
  const Registered stand_in("standinusbcamera", type);
  for (const auto& [uri, width] : {std::pair("/dev/video99", 32), {"v4l2:///dev/video99", 64}}) {
    is_plugged_in = false;
    Viewer viewer(
        concat("uri=", uri, " reconnect-interval=20000000 caps=video/x-raw,width=", width),
        "cudaresize ! fakesink");
    viewer->play();
    for (int round = 0; round < 2; ++round) {
      is_plugged_in = false;
      viewer.wait_for_event("disconnected");
      is_plugged_in = true;
      viewer.wait_for_event("connected");
      viewer.wait_for_more_frames();
    }
    EXPECT_THAT(viewer.events("reason"),
                ElementsAre(HasSubstr("No such device"), "", HasSubstr("No such device"), ""));
    EXPECT_EQ(viewer.events("name")[0], "v4l2:///dev/video99");
    EXPECT_THAT(viewer.frames().back().caps, HasSubstr(concat("width=(int)", width)));
  }
}

// As nvv4l2decoder, it gives frames in a kind of memory that we cannot read.
GType foreign_decoder_type() {
  const auto init_class = [](gpointer klass, gpointer) {
    add_template(klass, "sink", GST_PAD_SINK, "video/x-vp8;image/png");
    add_template(klass, "src", GST_PAD_SRC, "video/x-raw(memory:NVMM)");
    gst_element_class_set_static_metadata(GST_ELEMENT_CLASS(klass), "Foreign",
                                          "Codec/Decoder/Video/Hardware", "Stands in", "Tests");
  };
  return g_type_register_static_simple(GST_TYPE_VIDEO_DECODER, "StandInDecoder",
                                       sizeof(GstVideoDecoderClass), init_class,
                                       sizeof(GstVideoDecoder), nullptr, GTypeFlags{});
}

TEST(ForeignDecoder, M5ItIsPassedOverForTheNext) {
  static const GType type = foreign_decoder_type();
  const Registered stand_in("standindecoder", type);
  for (const auto& [scheme, codec] : {std::pair("rtsp", "vp8"), {"http", "png"}}) {
    Camera camera(scheme);
    camera.start({.codec = codec});
    Viewer viewer("protocols=tcp stall-timeout=0 uri=" + camera.uri(), "cudaresize ! fakesink");
    viewer->play();
    viewer.wait_for_more_frames();
    EXPECT_THAT(viewer.events(), ElementsAre("connected"));
  }
}

}  // namespace
}  // namespace cudatensor::test
