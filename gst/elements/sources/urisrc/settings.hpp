#pragma once

#include <gst/rtsp/rtsp.h>

#include "gst/elements/base/properties.hpp"
#include "gst/media/sampling.hpp"

namespace cudatensor::gst {

struct UriSourceSettings : Sampling {
  std::string uri;
  bool live = true;
  std::string caps;
  std::string tls_ca_file;
  uint64_t stall_timeout = 5 * GST_SECOND;
  uint64_t reconnect_interval = 2 * GST_SECOND;
  int latency = 200;  ///< In milliseconds, as rtspsrc has it.
  guint protocols =
      GST_RTSP_LOWER_TRANS_UDP | GST_RTSP_LOWER_TRANS_UDP_MCAST | GST_RTSP_LOWER_TRANS_TCP;

  static void describe(PropertyTable<UriSourceSettings>& table) {
    table.fixed_while_running();
    table.add(
        "uri", &UriSourceSettings::uri,
        "A file or picture, as a path or a file: URI; /dev/video0 or any other URI is a camera");
    table.add("live", &UriSourceSettings::live,
              "Off, a URL is read as a file, to its end, and not as a camera");
    table.add("caps", &UriSourceSettings::caps,
              "The mode of a USB camera, such as image/jpeg,width=1920,height=1080");
    table.add(
        "tls-ca-file", &UriSourceSettings::tls_ca_file,
        "A PEM file of the certificates to trust for rtsps and https, instead of the system's");
    table.add("stall-timeout", &UriSourceSettings::stall_timeout,
              "A camera that sends no frame for this long is disconnected, in ns (0: never)");
    table.in_nanoseconds();
    table.add("reconnect-interval", &UriSourceSettings::reconnect_interval,
              "The wait before a camera is tried again, in ns");
    table.in_nanoseconds();
    table.add("latency", &UriSourceSettings::latency,
              "How long an RTSP camera's late packets are waited for, in ms");
    table.range(0);
    table.add_flags("protocols", &UriSourceSettings::protocols,
                    "The transports that an RTSP camera may use", GST_TYPE_RTSP_LOWER_TRANS);
    Sampling::describe(table);
  }

  void check() const {
    Sampling::check();
    require(caps.empty() || Ref(gst_caps_from_string(caps.c_str())), "caps is \"", caps,
            "\", which GStreamer cannot read as caps");
  }
};

}  // namespace cudatensor::gst
