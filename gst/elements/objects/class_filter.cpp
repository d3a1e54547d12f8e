#include "gst/elements/objects/class_filter.hpp"

#include <algorithm>
#include <set>

#include "gst/core/ref.hpp"
#include "gst/core/text.hpp"

namespace cudatensor::gst {

ClassFilter::ClassFilter(const char* property, const std::string& text)
    : ClassFilter(split_list(text)) {
  require(std::ranges::count(entries_, "", &Entry::text) == 0, property, " is \"", text,
          "\", in which a class is empty");
}

ClassFilter::ClassFilter(const std::vector<std::string>& classes) {
  for (const std::string& part : classes) {
    Entry& entry = entries_.emplace_back(Entry{part});
    if (gint64 number = 0;
        g_ascii_string_to_signed(part.c_str(), 10, 0, G_MAXINT, &number, nullptr))
      entry.number = static_cast<int>(number);
  }
}

bool ClassFilter::passes(std::optional<int> class_id, const SharedText& label) const {
  return entries_.empty() || std::ranges::any_of(entries_, [&](const Entry& entry) {
           return (class_id && entry.number == class_id) || (label && entry.text == *label);
         });
}

std::vector<int32_t> ClassFilter::numbers(const Labels& labels) const {
  std::set<int32_t> all;
  for (const auto& [text, number] : entries_) {
    if (number) all.insert(*number);
    for (int32_t i = 0; labels && i < std::ssize(*labels); ++i) {
      if ((*labels)[i] == text) all.insert(i);
    }
  }
  return {all.begin(), all.end()};
}

std::vector<std::string> ClassFilter::labels() const {
  std::vector<std::string> texts;
  for (const auto& [text, number] : entries_) {
    if (!number) texts.push_back(text);
  }
  return texts;
}

std::optional<std::string> ClassFilter::stranger_to(const Labels& labels) const {
  for (const auto& [text, number] : entries_) {
    if (!number && (!labels || std::ranges::find(*labels, text) == labels->end())) return text;
  }
  return std::nullopt;
}

}  // namespace cudatensor::gst
