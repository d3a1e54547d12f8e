// Slots, their results and events, for JSON Lines and for bus messages.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "gst/core/ref.hpp"
#include "gst/core/shared_tensor.hpp"

namespace cudatensor::gst {

// Both give one entry for each valid slot: its record, and its row of each tensor. Tensors that
// describe the same slots share their entries. Both block until the tensors are on the host.

/// `write` gets whole lines, about a megabyte at a time.
void write_json_lines(std::span<const SharedTensor> tensors,
                      const std::function<void(const std::string&)>& write);

/// Posts element messages named `cudatensor-result`. What is unknown is left out.
void post_results(GstElement* element, std::span<const SharedTensor> tensors);

/// The records alone.
std::string json_lines(const std::vector<Slot>& slots);

/// The fields of a `cudatensor-event`.
std::string json_line(const GstStructure* event);

}  // namespace cudatensor::gst
