// An element's properties as a table over a plain struct of settings.
#pragma once

#include <gst/gst.h>

#include <cmath>
#include <functional>
#include <initializer_list>
#include <memory>
#include <mutex>
#include <set>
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

/// Defaults are those of `Settings{}`. Numbers take any value here and are checked when they are
/// used: GLib would only log one that is out of range, and the pipeline would run without it.
template <class Settings>
class PropertyTable {
 public:
  struct Property {
    GParamSpec* spec;
    std::function<void(Settings&, const GValue*)> set;
    std::function<void(const Settings&, GValue*)> get;
    std::function<void(const Settings& from, Settings& to)> copy;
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
      bind(g_param_spec_int(name, name, blurb, G_MININT, G_MAXINT, initial, flags()), member,
           g_value_get_int, g_value_set_int);
    } else if constexpr (std::is_same_v<T, uint64_t>) {
      bind(g_param_spec_uint64(name, name, blurb, 0, G_MAXUINT64, initial, flags()), member,
           g_value_get_uint64, g_value_set_uint64);
    } else if constexpr (std::is_same_v<T, double>) {
      // NaN is outside every range, and only lax validation lets it reach our own check.
      bind(g_param_spec_double(name, name, blurb, -HUGE_VAL, HUGE_VAL, initial,
                               flags(G_PARAM_LAX_VALIDATION)),
           member, g_value_get_double, g_value_set_double);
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

  /// Setting the property that was added last, even to its default, also sets this flag.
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

  GParamFlags flags(int more = 0) const {
    return static_cast<GParamFlags>(G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | mutability_ |
                                    more);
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

/// Holds an object's settings. If Settings has `preset_defaults()`, that supplies whatever the user
/// has not set, in whichever order the properties come.
template <class S>
class Configured {
 public:
  using Settings = S;

  /// A snapshot, which is replaced, and never changed, when a property is set.
  std::shared_ptr<const Settings> settings() const {
    const std::lock_guard lock(mutex_);
    return effective_;
  }

  void set_property(guint id, const GValue* value) {
    const auto& properties = PropertyTable<Settings>::properties();
    const std::lock_guard lock(mutex_);
    properties[id - 1].set(given_, value);
    given_ids_.insert(id);
    Settings next = given_;
    if constexpr (requires { given_.preset_defaults(); }) {
      next = given_.preset_defaults();
      for (const guint given : given_ids_) properties[given - 1].copy(given_, next);
    }
    effective_ = std::make_shared<const Settings>(std::move(next));
  }

  void get_property(guint id, GValue* value) const {
    PropertyTable<Settings>::properties()[id - 1].get(*settings(), value);
  }

 private:
  mutable std::mutex mutex_;
  Settings given_;
  std::set<guint> given_ids_;
  std::shared_ptr<const Settings> effective_ = std::make_shared<const Settings>();
};

/// Throws, naming the property, unless its value is from `least` to `limit`.
inline void check_range(const char* property, int value, int least, int limit) {
  require(value >= least && value <= limit, property, " is ", value, "; it must be from ", least,
          " to the limit of ", limit);
}

/// Gives a GObject class the properties of the Configured T that `Of` finds in each instance.
template <class T, T& (*Of)(gpointer)>
void expose_properties(GObjectClass* klass) {
  klass->set_property = [](GObject* object, guint id, const GValue* value,
                           GParamSpec* /*spec*/) noexcept { Of(object).set_property(id, value); };
  klass->get_property = [](GObject* object, guint id, GValue* value,
                           GParamSpec* /*spec*/) noexcept { Of(object).get_property(id, value); };
  guint id = 0;
  for (const auto& property : PropertyTable<typename T::Settings>::properties()) {
    g_object_class_install_property(klass, ++id, property.spec);
  }
}

/// What is worked out from the settings, such as parsed lists, kept until they change.
template <class Settings, class Value>
class Derived {
 public:
  /// Returns whether the value had to be made again.
  template <class Make>
  bool update(std::shared_ptr<const Settings> settings, const Make& make) {
    if (settings == settings_) return false;
    value_ = make(*settings);
    settings_ = std::move(settings);
    return true;
  }

  const Settings& settings() const { return *settings_; }
  const Value& value() const { return value_; }

 private:
  std::shared_ptr<const Settings> settings_;
  Value value_{};
};

}  // namespace cudatensor::gst
