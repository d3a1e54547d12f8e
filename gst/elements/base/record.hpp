// A record is what is said about one slot or event. It becomes a JSON line or a bus message.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "gst/core/ref.hpp"

namespace cudatensor::gst {

using Record = nlohmann::ordered_json;

std::string to_json_line(Record record);

/// From the fields of a `cudatensor-event`.
std::string to_json_line(const GstStructure* event);

/// As an element message named `cudatensor-result`. What is unknown is left out.
void post_result(GstElement* element, const Record& record);

}  // namespace cudatensor::gst
