#pragma once

#include <charconv>
#include <optional>
#include <string_view>

#include "gst/core/shared_tensor.hpp"

namespace cudatensor::gst {

/// The source id for a new request pad: the number in its name, as in sink_3, or the lowest free
/// one if the name is null or the template's. None if it is no id, or a key of `taken`. Throws at
/// the limit on sources.
template <class Map>
std::optional<int> requested_id(const char* name, const Map& taken) {
  require(taken.size() < kMaxSlots, "there are more sources than the limit of ", kMaxSlots);
  std::string_view number = name != nullptr ? name : "%u";
  number.remove_prefix(number.find('_') + 1);
  int id = 0;
  if (number == "%u") {
    while (taken.contains(id)) ++id;
    return id;
  }
  const bool is_number = std::from_chars(number.begin(), number.end(), id).ec == std::errc();
  return is_number && id >= 0 && !taken.contains(id) ? std::optional(id) : std::nullopt;
}

}  // namespace cudatensor::gst
