<?xml version="1.0" encoding="UTF-8"?>
<!-- A PlotJuggler layout for the pendulum. For another robot, replace "hinge" with its joint. -->
<root>
  <tabbed_widget name="Main Window" parent="main_window">
    <Tab tab_name="Robot" containers="1">
      <Container>
        <DockSplitter orientation="-" count="4" sizes="0.25;0.25;0.25;0.25">
          <DockArea name="Position">
            <plot mode="TimeSeries" style="Lines" flip_x="false" flip_y="false">
              <limitY/>
              <curve name="/joint_states/hinge/position" color="#1f62b8"/>
            </plot>
          </DockArea>
          <DockArea name="Velocity">
            <plot mode="TimeSeries" style="Lines" flip_x="false" flip_y="false">
              <limitY/>
              <curve name="/joint_states/hinge/velocity" color="#1f62b8"/>
            </plot>
          </DockArea>
          <DockArea name="Command">
            <plot mode="TimeSeries" style="Steps" flip_x="false" flip_y="false">
              <limitY/>
              <curve name="/commands/data[0]" color="#1f62b8"/>
            </plot>
          </DockArea>
          <DockArea name="Reward">
            <plot mode="TimeSeries" style="Lines" flip_x="false" flip_y="false">
              <limitY/>
              <curve name="/reward/data" color="#1f62b8"/>
            </plot>
          </DockArea>
        </DockSplitter>
      </Container>
    </Tab>
    <Tab tab_name="Planner" containers="1">
      <Container>
        <DockSplitter orientation="-" count="4" sizes="0.25;0.25;0.25;0.25">
          <DockArea name="Decision time and deadline">
            <plot mode="TimeSeries" style="Lines" flip_x="false" flip_y="false">
              <limitY/>
              <curve name="/diagnostics/planner//planner/slowest_decision_time" color="#1f62b8"/>
              <curve name="/diagnostics/planner//planner/deadline" color="#c22f2f"/>
            </plot>
          </DockArea>
          <DockArea name="Missed deadlines">
            <plot mode="TimeSeries" style="Lines" flip_x="false" flip_y="false">
              <limitY/>
              <curve name="/diagnostics/planner//planner/missed_deadlines" color="#1f62b8"/>
            </plot>
          </DockArea>
          <DockArea name="Model error">
            <plot mode="TimeSeries" style="Lines" flip_x="false" flip_y="false">
              <limitY/>
              <curve name="/diagnostics/planner//planner/model_error" color="#1f62b8"/>
            </plot>
          </DockArea>
          <DockArea name="Stops">
            <plot mode="TimeSeries" style="Steps" flip_x="false" flip_y="false">
              <limitY/>
              <curve name="/diagnostics/planner//planner/stops" color="#1f62b8"/>
            </plot>
          </DockArea>
        </DockSplitter>
      </Container>
    </Tab>
    <currentTabIndex index="0"/>
  </tabbed_widget>
  <use_relative_time_offset enabled="1"/>
</root>
