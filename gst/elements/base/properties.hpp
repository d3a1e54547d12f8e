// An element's properties as a table over a plain struct of settings.
#pragma once

#include <gst/gst.h>

#include <cmath>
#include <functional>
#include <initializer_list>
#include <string>
#include <type_traits>
#include <vector>

#include "tensor/error.hpp"

namespace cudatensor::gst {

template <class Enum>
struct Choice {
  Enum value;
  const char* nick;
  const char* meaning;
};

/// Registers a GEnum. Call it once for each name.
template <class Enum>
GType enum_type(const char* name, std::initializer_list<Choice<Enum>> choices) {
  auto* values = g_new0(GEnumValue, choices.size() + 1);  // The type keeps them for good.
  GEnumValue* next = values;
  for (const auto& [value, nick, meaning] : choices)
    *next++ = {static_cast<int>(value), meaning, nick};
  return g_enum_register_static(name, values);
}

/// A number whose range GLib shows and does not enforce. It would only log a value that is out of
/// range, and the pipeline would run without it.
GParamSpec* number_spec(const char* name, const char* blurb, int initial, GParamFlags flags);
GParamSpec* number_spec(const char* name, const char* blurb, double initial, GParamFlags flags);
void set_range(GParamSpec* spec, double least, double most);

/// Throws, naming the property, if it has a range and the value is outside that.
void check_range(const GParamSpec* spec, const GValue* value);

/// Empty unless so few nanoseconds were probably meant as another unit.
std::string doubt_nanoseconds(const char* name, uint64_t value);

/// Defaults are those of `Settings{}`.
template <class Settings>
class PropertyTable {
 public:
  struct Property {
    GParamSpec* spec;
    std::function<void(Settings&, const GValue*)> set;
    std::function<void(const Settings&, GValue*)> get;
    std::function<void(const Settings& from, Settings& to)> copy;
    bool is_in_nanoseconds = false;
  };

  static const std::vector<Property>& properties() {
    static const PropertyTable table;
    return table.properties_;
  }

  /// The properties added after this take effect at the element's next start, not at once.
  void fixed_while_running() { mutability_ = GST_PARAM_MUTABLE_READY; }
  void changeable_while_running() { mutability_ = GST_PARAM_MUTABLE_PLAYING; }

  template <class T, class Owner>
  void add(const char* name, T Owner::*member, const char* blurb) {
    const T initial = Settings{}.*member;
    if constexpr (std::is_same_v<T, bool>) {
      bind(g_param_spec_boolean(name, name, blurb, initial, flags()), member, g_value_get_boolean,
           g_value_set_boolean);
    } else if constexpr (std::is_same_v<T, int>) {
      bind(number_spec(name, blurb, initial, flags()), member, g_value_get_int, g_value_set_int);
    } else if constexpr (std::is_same_v<T, uint64_t>) {
      bind(g_param_spec_uint64(name, name, blurb, 0, G_MAXUINT64, initial, flags()), member,
           g_value_get_uint64, g_value_set_uint64);
    } else if constexpr (std::is_same_v<T, double>) {
      bind(number_spec(name, blurb, initial, flags()), member, g_value_get_double,
           g_value_set_double);
    } else {
      bind(
          g_param_spec_string(name, name, blurb, or_null(initial), flags()), member,
          [](const GValue* value) { return or_empty(g_value_get_string(value)); },
          [](GValue* value, const std::string& text) { g_value_set_string(value, or_null(text)); });
    }
  }

  template <class Enum, class Owner>
  void add(const char* name, Enum Owner::*member, const char* blurb, GType type) {
    bind(g_param_spec_enum(name, name, blurb, type, static_cast<int>(Settings{}.*member), flags()),
         member, g_value_get_enum,
         [](GValue* value, Enum choice) { g_value_set_enum(value, static_cast<int>(choice)); });
  }

  template <class Owner>
  void add_flags(const char* name, guint Owner::*member, const char* blurb, GType type) {
    bind(g_param_spec_flags(name, name, blurb, type, Settings{}.*member, flags()), member,
         g_value_get_flags, g_value_set_flags);
  }

  // These three concern the property that was added last.

  void range(double least, double most = HUGE_VAL) {
    set_range(properties_.back().spec, least, most);
  }
  void in_nanoseconds() { properties_.back().is_in_nanoseconds = true; }

  /// Setting it, even to its default, also sets this flag.
  void note_when_set(bool Settings::*flag) {
    Property& last = properties_.back();
    last.set = [flag, set = last.set](Settings& settings, const GValue* value) {
      set(settings, value);
      settings.*flag = true;
    };
    last.copy = [flag, copy = last.copy](const Settings& from, Settings& to) {
      copy(from, to);
      to.*flag = from.*flag;
    };
  }

 private:
  PropertyTable() { Settings::describe(*this); }

  static const char* or_null(const std::string& text) {
    return text.empty() ? nullptr : text.c_str();
  }
  static const char* or_empty(const char* text) { return text != nullptr ? text : ""; }

  GParamFlags flags() const {
    return static_cast<GParamFlags>(G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | mutability_);
  }

  template <class T, class Owner, class Read, class Write>
  void bind(GParamSpec* spec, T Owner::*member, Read read, Write write) {
    properties_.push_back(
        {spec,
         [=](Settings& settings, const GValue* value) {
           settings.*member = static_cast<T>(read(value));
         },
         [=](const Settings& settings, GValue* value) { write(value, settings.*member); },
         [=](const Settings& from, Settings& to) { to.*member = from.*member; }});
  }

  std::vector<Property> properties_;
  int mutability_ = GST_PARAM_MUTABLE_PLAYING;
};

}  // namespace cudatensor::gst
