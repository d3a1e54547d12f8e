#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gst/core/shared_tensor.hpp"

namespace cudatensor::gst {

/// A property's list of classes, each given by its label or its number.
class ClassFilter {
 public:
  /// It lets all classes pass.
  ClassFilter() = default;

  /// Throws, naming `property`, if an entry is empty.
  ClassFilter(const char* property, const std::string& text);

  explicit ClassFilter(const std::vector<std::string>& classes);

  bool passes(std::optional<int> class_id, const SharedText& label) const;

  /// The classes that pass, in ascending order. None if all do.
  std::vector<int32_t> numbers(const Labels& labels) const;

  /// The entries that are no numbers.
  std::vector<std::string> labels() const;

  /// An entry that is neither a number nor one of `labels`, and so is probably mistyped.
  std::optional<std::string> stranger_to(const Labels& labels) const;

 private:
  struct Entry {
    std::string text;
    std::optional<int> number;
  };

  std::vector<Entry> entries_;
};

}  // namespace cudatensor::gst
