#pragma once

#include <gst/rtsp/rtsp.h>

#include "gst/elements/base/properties.hpp"
#include "gst/media/sampling.hpp"

namespace cudatensor::gst {

struct UriSourceSettings : Sampling {
  std::string uri;
  uint64_t stall_timeout = 5 * GST_SECOND;
  uint64_t reconnect_interval = 2 * GST_SECOND;
  int latency = 200;  ///< In milliseconds, as rtspsrc has it.
  guint protocols =
      GST_RTSP_LOWER_TRANS_UDP | GST_RTSP_LOWER_TRANS_UDP_MCAST | GST_RTSP_LOWER_TRANS_TCP;

  static void describe(PropertyTable<UriSourceSettings>& table) {
    table.fixed_while_running();
    table.add("uri", &UriSourceSettings::uri,
              "A file or picture, as a path or a file: URI; any other URI is a camera");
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
};

}  // namespace cudatensor::gst
